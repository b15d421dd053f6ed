"""A second run into a dataset's folder keeps what is there, or is refused."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import soundfile

import polezero_fast as pz
from polezero_fast.pipeline import dataset_run, plan, tasks
from polezero_fast.store import staging
from polezero_fast.store.parts import Footer
from polezero_fast.store.staging import Staging
from tests.helpers import STORED, polezero, speech, write_speech, write_textgrid

VERSION_1 = STORED / "1" / "dataset"


@pytest.fixture(autouse=True)
def small_tasks(tmp_path, monkeypatch):
    """Each recording of ``corpus`` becomes a part of its own."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(dataset_run, "_TASK_SIZE", plan.TaskSize(64, 0.5, 0.5))


def corpus(folder="in", first_seed=0):
    for n in range(3):
        write_speech(Path(folder, f"s{n}", f"{n}.wav"), first_seed + n)
    return folder


def contents(folder="d"):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def assert_refused(*arguments, **options):
    before = contents()
    with pytest.raises(pz.PolezeroError, match="would be lost"):
        pz.extract_corpus(*arguments, "d", **options)
    assert contents() == before


def test_another_channel_is_refused():
    soundfile.write("call.wav", np.c_[speech(0)[0][:8000], speech(1)[0][:8000]], 16000)
    first = pz.extract_corpus("call.wav", "d", channel=1)
    assert_refused("call.wav", channel=2)
    assert pz.extract_corpus("call.wav", "d", channel="left").kept_frames == first.frames


@pytest.mark.parametrize(
    ("name", "row"),
    [
        ("b.csv", "c.wav,bob,0.5,1,x"),
        ("b.csv", "c.wav,bob,0,0.5,x"),
        ("b.csv", "c.wav,ann,0,0.5,y"),
        ("a.csv", "c.wav,ann,0.5,1,x"),
    ],
)
def test_other_stretches_and_manifests_are_refused(name, row):
    write_speech(Path("c.wav"))
    Path("a.csv").write_text("path,speaker,start,end,session\nc.wav,ann,0,0.5,x\n")
    pz.extract_corpus("a.csv", "d")
    Path(name).write_text(f"path,speaker,start,end,session\n{row}\n")
    assert_refused(name)


def test_other_annotations_are_refused():
    write_speech(Path("c.wav"), annotated=False)
    for folder, start_s in (("one", 0.2), ("two", 0.6)):
        Path(folder).mkdir()
        write_textgrid(Path(folder, "c.TextGrid"), [("phones", [(start_s, 0.9, "N")])], 1)
    pz.extract_corpus("c.wav", "d", labels="N", annotations="one")
    assert_refused("c.wav", labels="N", annotations="two")


def test_a_manifest_may_add_speakers_and_then_correct_them():
    pz.extract_corpus(write_speech(Path("c.wav")), "d")
    for speaker in ("anne", "ann"):
        Path("m.csv").write_text(f"path,speaker\nc.wav,{speaker}\n")
        assert pz.extract_corpus("m.csv", "d").removed == 0
        assert pz.Dataset("d").read()["speaker"].unique().to_pylist() == [speaker]


@pytest.mark.parametrize("how", ["moved", "copied", "touched"])
def test_a_corpus_in_a_new_place_keeps_its_rows(how, monkeypatch):
    first = pz.extract_corpus(corpus(), "d", speaker_folder=1)
    rows, place = pz.Dataset("d").read(), "in" if how == "touched" else "elsewhere/new"
    shutil.copytree("in", "elsewhere/new", copy_function=shutil.copyfile)
    if how == "moved":
        shutil.rmtree("in")
        said = polezero("plot", "d", "--recording", "1", "-o", "a.png", status=1)
        assert "with the new place" in said
    for path in Path(place).rglob("*.*"):
        os.utime(path, (1e9, 1e9))
    assert len(pz.Dataset("d").changed_files()) == (6 if how == "moved" else 0)
    monkeypatch.setattr(tasks, "measure_pieces", None)
    again = pz.extract_corpus(place, "d", speaker_folder=1)
    assert (again.kept_frames, again.removed) == (first.frames, 0)
    dataset = pz.Dataset("d")
    assert dataset.read().equals(rows)
    assert dataset.changed_files() == []
    assert dataset.recordings["1"].recording.path == str(Path(place, "s1", "1.wav").absolute())


def test_a_long_file_and_shards_follow_a_move():
    write_speech(Path("in/long.wav"), repeats=40)
    first = pz.extract_corpus("in", "d", labels="N")
    rows = pz.Dataset("d").read()
    Path("in").rename("new")
    shards = [pz.extract_corpus("new", "d", labels="N", shard=(n, 2)) for n in (1, 2)]
    assert [shard.whole for shard in shards] == [False, True]
    assert sum(shard.kept_frames for shard in shards) == first.frames > shards[0].frames
    assert pz.Dataset("d").read().equals(rows)


@pytest.mark.parametrize("carry", [shutil.move, shutil.copytree])
def test_a_dataset_without_hashes_follows_its_corpus_and_is_measured_again(carry, monkeypatch):
    monkeypatch.setattr(tasks.Task, "hashes", lambda self: {})
    first = pz.extract_corpus(corpus(), "d")
    carry("in", "new", copy_function=shutil.copyfile)
    again = pz.extract_corpus("new", "d")
    assert (again.frames, again.kept_frames, again.removed) == (first.frames, 0, 0)


def reverse(path):
    samples, rate = soundfile.read(path)
    soundfile.write(path, samples[::-1], rate)


def test_a_copy_is_known_by_its_contents_and_not_by_names_and_sizes():
    pz.extract_corpus(corpus(), "d")
    for folder, changed in (("other", "*.wav"), ("edited", "1.wav")):
        for path in Path(shutil.copytree("in", folder)).rglob(changed):
            reverse(path)
    assert_refused("other")
    again = pz.extract_corpus("edited", "d")
    pz.extract_corpus("edited", "fresh")
    assert 0 < again.kept_frames < again.frames
    assert pz.Dataset("d").read().equals(pz.Dataset("fresh").read())


def test_a_run_keeps_others_out_and_lets_its_shards_in(monkeypatch):
    begin, outcomes = Staging.begin, []

    def meanwhile(self, keys):
        begin(self, keys)
        monkeypatch.setattr(Staging, "begin", begin)
        for options in ({"shard": (1, 2)}, {}, {"shard": (2, 3)}, {"shard": (2, 2), "poles": 12}):
            with pytest.raises(pz.PolezeroError, match="Another run"):
                pz.extract_corpus("in", "d", **options)
        outcomes.append(pz.extract_corpus("in", "d", shard=(2, 2)).whole)

    monkeypatch.setattr(Staging, "begin", meanwhile)
    outcomes.append(pz.extract_corpus(corpus(), "d", shard=(1, 2)).whole)
    assert outcomes == [False, True]
    assert [path.suffix for path in Path("d").iterdir()] == [".parquet"] * 3


def test_a_part_copied_over_another_is_refused_and_made_again():
    pz.extract_corpus(corpus(), "d")
    rows, parts = pz.Dataset("d").read(), pz.Dataset("d").parts
    shutil.copyfile(parts[0], parts[2])
    with pytest.raises(pz.PolezeroError, match=f"{parts[2].name} has had another part copied"):
        pz.Dataset("d")
    pz.extract_corpus("in", "d")
    assert pz.Dataset("d").read().equals(rows)


def test_so_is_one_of_format_version_1():
    Path("d").mkdir()
    for n in (1, 2):
        shutil.copyfile(next(VERSION_1.iterdir()), f"d/part-0000{n}-of-2-{n}abc.parquet")
    with pytest.raises(pz.PolezeroError, match="copied over"):
        pz.Dataset("d")


@pytest.mark.parametrize("name", ["part-00001-of-1-abc.parquet", "_unfinished/thesis.parquet"])
def test_files_that_only_look_like_ours_are_kept(name):
    (path := Path("d", name)).parent.mkdir(parents=True)
    pq.write_table(pa.table({"mine": [1]}), path)
    with pytest.raises(pz.PolezeroError, match="did not write"):
        pz.extract_corpus(corpus(), "d")
    assert pq.read_table(path).to_pydict() == {"mine": [1]}


def test_failures_are_spread_over_parts():
    failures = [plan.failed_piece(pz.Recording(f"/{n}.wav", str(n)), "gone") for n in range(20_000)]
    sizes = list(map(len, plan.plan(failures, dataset_run._TASK_SIZE)))
    assert sum(sizes) == 20_000
    assert max(sizes) < 7000


def test_very_many_empty_segments_are_counted(monkeypatch):
    monkeypatch.setattr(staging, "_MOST_PROBLEMS", 2)
    empty = [(n / 10 + 0.0005, n / 10 + 0.0015, "N") for n in range(1, 8)]
    write_textgrid(write_speech(Path("a.wav")).with_suffix(".TextGrid"), [("phones", empty)], 1)
    pz.extract_corpus("a.wav", "d", labels="N")
    assert [p.reason for p in pz.Dataset("d").problems()][2:] == ["5 more segments gave no frame."]


def test_a_huge_footer_of_format_version_1_opens():
    (part,) = VERSION_1.iterdir()
    stored = json.loads(pq.read_metadata(part).metadata[b"polezero"])
    stored["problems"] = [pz.Problem("a", "a.wav", "failed", "x" * 101_000_000)._asdict()]
    table = pq.read_table(part).replace_schema_metadata()
    Path("d").mkdir()
    with pq.ParquetWriter(Path("d", part.name), table.schema, store_schema=False) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata({"polezero": json.dumps(stored)})
    dataset = pz.Dataset("d")
    assert (len(dataset.problems()), dataset.read().equals(table)) == (1, True)
    shutil.rmtree("d")


def test_a_score_reads_each_footer_once(monkeypatch):
    read, paths = Footer.read, []
    monkeypatch.setattr(Footer, "read", lambda path: paths.append(path) or read(path))
    pz.score_corpora(VERSION_1.parent / "model.pz", VERSION_1.parent / "speakers.pz", VERSION_1)
    assert paths == list(VERSION_1.iterdir())

"""`train`."""

import re
import shutil
from dataclasses import replace

import pytest
from distributed import Client, LocalCluster

import polezero_fast as pz
from benchmarks.helpers import transmit
from polezero_fast.corpus.sources import load_corpus
from polezero_fast.pipeline.loading import LoadedCorpus
from polezero_fast.verification.extraction import Extractor
from polezero_fast.verification.names import USUAL_SYSTEMS
from polezero_fast.verification.plan import make_plan
from polezero_fast.verification.sampling import sample_conditions
from polezero_fast.verification.sides import split_speakers
from tests.helpers import STORED, polezero, rewritten, write_textgrid
from tests.verification.helpers import classes, copied, scored, upsampled


@pytest.mark.parametrize("system", USUAL_SYSTEMS)
def test_every_system_tells_synthetic_speakers_apart(reference, sessions, tmp_path, system):
    model, speakers = tmp_path / "model", tmp_path / "speakers"
    polezero(
        "train",
        reference,
        "-o",
        model,
        "--system",
        system,
        "--components",
        16 if system == "generic" else 2,
    )
    polezero("enrol", model, sessions[0], "-o", speakers)
    table = scored(model, speakers, sessions[1], tmp_path / "a.parquet")
    assert list(table) == ["enrol", "test", "score", "log10_lr", "reason"]
    assert len(table) == 36
    same = table.enrol == table.test
    assert pz.metrics.eer(table.score[same], table.score[~same]) < 0.25
    assert pz.metrics.eer(*classes(table)) < 0.25
    assert table.equals(scored(model, *sessions, tmp_path / "b.parquet"))


def test_training_repeats_exactly(reference, model, tmp_path):
    pz.train(reference, tmp_path / "again", labels="M,N", components=2, jobs=1)
    assert (tmp_path / "again").read_bytes() == model.read_bytes()


@pytest.mark.parametrize(
    "change", [upsampled, lambda samples: transmit(samples, 16000, "telephone+g711")]
)
def test_telephone_audio_trains_a_narrowband_model(reference, files, tmp_path, change):
    for path in reference.parent.glob("*/*.wav"):
        copied(path, tmp_path / path.parent.name, change)
    model = pz.train(tmp_path, speaker_folder=1, components=2)
    assert model.system.top_hz == 4000
    known, same, other = (copied(files[n], tmp_path / "case", change) for n in (0, 1, 3))
    assert pz.compare(model, known, same).log10_lr > 0 > pz.compare(model, known, other).log10_lr
    if change is not upsampled:
        assert "bandwidth is unlike" in pz.compare(model, known, files[1]).reasons[0]
        assert (
            "bandwidth is unlike" in pz.score_corpora(model, known, files[1])["reason"][0].as_py()
        )


def test_all_speech_is_never_taken_from_a_recording_of_two_speakers(reference, files, tmp_path):
    generic = pz.train(reference, system="generic", components=2)
    tiers = [(f"{name} - phones", [(n, n + 1, "N")]) for n, name in enumerate("AB")]
    write_textgrid(copied(files[0], tmp_path).with_suffix(".TextGrid"), tiers)
    with pytest.raises(pz.PolezeroError, match="a tier for each speaker"):
        pz.enrol(generic, tmp_path)


def test_a_condition_column_is_never_ignored(reference, sessions, tmp_path):
    manifest = rewritten(reference, tmp_path / "m.csv", lambda t: t.assign(condition=t.session))
    assert "--enrol-condition" in polezero("train", manifest, "-o", tmp_path / "model", status=1)
    with pytest.raises(pz.PolezeroError, match="conditions: a, b"):
        pz.train(manifest, enrol_condition="phone", test_condition="b")
    model = pz.train(manifest, system="mfcc", components=2, test_condition="a")
    assert model.reference["conditions"] == ["b", "a"]


def test_the_same_words_in_two_conditions_never_meet_in_a_trial(reference, tmp_path):
    recordings = load_corpus(reference)
    twice = [
        replace(r, name=r.name + kind, columns={"condition": kind, "session": r.name + kind})
        for r in recordings[:4]
        for kind in ("room", "line")
    ]
    source = LoadedCorpus.open(twice)
    plan = make_plan(source, sample_conditions(source), "polezero", None, ("room", "line"))
    features = Extractor(source, plan.system, plan.labels).features()
    pairs = split_speakers(features.segments, plan.conditions)
    assert len(pairs) == 2
    for pair in pairs:
        for enrol, test in (pair.main, pair.spare):
            assert [name[-4:] for name in (*enrol.spans, *test.spans)] == ["room", "line"]
            assert next(iter(enrol.spans))[:-4] != next(iter(test.spans))[:-4]


def test_a_dataset_without_its_audio_still_trains_and_a_changed_one_gets_no_report(
    reference, files, tmp_path
):
    corpus = shutil.copytree(reference.parent, tmp_path / "corpus") / "manifest.csv"
    pz.extract_corpus(corpus, tmp_path / "set", labels="N,M", features="polezero,bands")
    shutil.rmtree(corpus.parent)
    model = pz.train(tmp_path / "set", components=2)
    assert model.labels == ["M", "N"]
    assert pz.compare(model, files[0], files[1]).log10_lr > 0
    audio = copied(files[1], tmp_path / "in")
    pz.extract_corpus(audio, tmp_path / "q", features="polezero,bands")
    shutil.copy(files[3], audio)
    with pytest.raises(pz.PolezeroError, match="has changed since"):
        pz.compare(model, files[0], tmp_path / "q")


def test_nasals_join_all_speech_only_where_the_phone_set_is_known(reference, tmp_path, caplog):
    corpus = shutil.copytree(reference.parent, tmp_path / "corpus")
    assert pz.train(corpus / "manifest.csv", components=4).labels == ["speech", "/n/", "/m/"]
    for grid in corpus.glob("*/*.TextGrid"):  # in SAMPA, N and M are not /n/ and /m/
        grid.write_text(re.sub('"(AA|IY|EH)"', '"a:"', grid.read_text()))
    assert pz.train(corpus / "manifest.csv", components=4).labels == ["speech"]
    assert "/n/ and /m/ are left out" in caplog.text


def test_worker_processes_train_the_model_that_threads_do(reference, tmp_path):
    few = load_corpus(reference)[:20]
    for jobs in (1, 5):
        pz.train(few, tmp_path / str(jobs), components=4, jobs=jobs)
    assert (tmp_path / "1").read_bytes() == (tmp_path / "5").read_bytes()


def test_one_component_leaves_no_stream_without_any():
    system = pz.Model.load(STORED / "2" / "systems" / "polezero.pz").system
    first, second = system.streams
    first = first._replace(backend=replace(first.backend, components=2))
    uneven = replace(system, streams=(first, second))
    assert [stream.backend.components for stream in uneven.changed(1).streams] == [1, 1]


def test_a_cluster_measures_the_reference_and_its_copies(reference, sessions, tmp_path):
    few = load_corpus(reference)[:20]
    pz.train(few, tmp_path / "here", components=4)
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        address = cluster.scheduler_address
        model = pz.train(few, tmp_path / "there", components=4, scheduler=address)
        tasks = sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())
        scores = pz.score_corpora(model, *sessions, scheduler=address)
    assert tasks > 20  # one for each side's copies, besides those for the audio as recorded
    assert (tmp_path / "there").read_bytes() == (tmp_path / "here").read_bytes()
    assert scores.equals(pz.score_corpora(model, *sessions))

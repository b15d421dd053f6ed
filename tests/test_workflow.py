"""train, enrol, score and compare."""

import re
import shutil
from dataclasses import replace
from itertools import groupby

import pandas as pd
import pytest
import soundfile
import soxr

import polezero_fast as pz
from benchmarks.helpers import transmit
from polezero_fast.corpus.sources import load_corpus
from polezero_fast.verification.names import SYSTEMS
from polezero_fast.verification.plan import make_plan
from polezero_fast.verification.simulation import survey_sample
from polezero_fast.verification.speech.hearing import listening
from polezero_fast.verification.speech.sides import split_speakers
from polezero_fast.verification.speech.source import Reading, Source
from tests.helpers import STORED, polezero, rewritten, write_textgrid
from training import known_sounds


@pytest.fixture(scope="module")
def sessions(strangers, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sessions")
    return [
        rewritten(strangers, folder / f"{s}.csv", lambda t, s=s: t[t.session == s]) for s in "ab"
    ]


@pytest.fixture(scope="module")
def files(strangers):
    return sorted(strangers.parent.glob("*/*.wav"))


def scored(model, enrol, test, output, *options, status=0):
    polezero(
        "score", model, "--enrol", enrol, "--test", test, "-o", output, *options, status=status
    )
    return pd.read_parquet(output)


def classes(table):
    table = table.dropna(subset="log10_lr")
    return table.log10_lr[table.enrol == table.test], table.log10_lr[table.enrol != table.test]


def copied(path, folder, change=lambda samples: (samples, 16000)):
    folder.mkdir(exist_ok=True)
    soundfile.write(folder / path.name, *change(soundfile.read(path)[0]))
    shutil.copy(path.with_suffix(".TextGrid"), folder)
    return folder / path.name


def upsampled(samples):
    return soxr.resample(soxr.resample(samples, 16000, 8000), 8000, 16000), 16000


@pytest.mark.parametrize("system", SYSTEMS)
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


def test_real_speakers_unseen_in_training_are_well_calibrated(librispeech):
    seen = {row["speaker"] for row in known_sounds.librispeech_rows(librispeech, "dev-clean")}
    recordings = load_corpus(librispeech / "manifest.csv")
    model = pz.train([r for r in recordings if r.speaker in seen], labels="N")
    unseen = [r for r in recordings if r.speaker not in seen]
    sides = [], []
    for _, group in groupby(sorted(unseen, key=lambda r: r.speaker), lambda r: r.speaker):
        own = list(group)
        first = [r for r in own if r.columns["session"] == own[0].columns["session"]]
        if len(first) < len(own):  # halves of one chapter are too easy, and would hide a miss
            sides[0].extend(first)
            sides[1].extend(r for r in own if r not in first)
    table, sex = (
        pz.score_corpora(model, *sides).to_pandas(),
        {r.speaker: r.columns["sex"] for r in unseen},
    )
    lrs = classes(table[table.enrol.map(sex) == table.test.map(sex)])
    assert (table.enrol == table.test).sum() == 27
    assert len(lrs[0]) >= 0.85 * 27
    assert pz.metrics.eer(*lrs) < 0.1
    assert pz.metrics.cllr(*lrs) - pz.metrics.min_cllr(*lrs) < 0.12


def test_training_repeats_exactly(reference, tmp_path):
    few = load_corpus(reference)[:16]
    pz.train(few, tmp_path / "once", labels="N,M", components=2)
    pz.train(few, tmp_path / "again", labels="M,N", components=2, jobs=1)
    assert (tmp_path / "again").read_bytes() == (tmp_path / "once").read_bytes()


@pytest.mark.parametrize("options", [(), ("--features", "polezero,bands")])
def test_a_dataset_scores_as_its_audio_does(model, sessions, files, tmp_path, options):
    audio = copied(files[1], tmp_path / "in")
    expected = scored(model, sessions[0], audio, tmp_path / "a.parquet")
    polezero("extract", audio, "-o", tmp_path / "set", *options)
    assert scored(model, sessions[0], tmp_path / "set", tmp_path / "b.parquet").equals(expected)
    audio.unlink()
    arguments = [
        "score",
        model,
        "--enrol",
        sessions[0],
        "--test",
        tmp_path / "set",
        "-o",
        tmp_path / "c.parquet",
    ]
    assert ("6 trials" if options else "--features bands") in polezero(
        *arguments, status=int(not options)
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [(("--preset", "paper2"), "window hamming, not hann"), (("--features", "mfcc"), "features")],
)
def test_features_made_with_other_settings_are_refused(model, strangers, tmp_path, options, cause):
    polezero("extract", strangers, "-o", tmp_path / "set", *options)
    assert cause in polezero("enrol", model, tmp_path / "set", "-o", tmp_path / "out", status=1)


def test_trial_lists_and_files_that_stand_alone(model, sessions, files, tmp_path):
    every = scored(model, sessions[0], files[0].parent, tmp_path / "a.parquet")
    assert set(every.test) == {files[0].stem, files[1].stem}
    wanted = every.iloc[[7, 2, 3]].reset_index(drop=True)
    wanted[["test", "enrol"]].to_csv(tmp_path / "trials.csv", sep=";", index=False)
    pd.testing.assert_frame_equal(
        scored(
            model,
            sessions[0],
            files[0].parent,
            tmp_path / "b.parquet",
            "--trials",
            tmp_path / "trials.csv",
        )[list(wanted)],
        wanted,
    )
    (tmp_path / "trials.csv").write_text("enrol,test\nnobody,x\n")
    with pytest.raises(pz.PolezeroError, match="'nobody'"):
        pz.score_corpora(model, *sessions, trials=tmp_path / "trials.csv")


def test_a_side_that_lacks_a_label_is_scored_on_the_other(model, sessions, files, tmp_path):
    grid = copied(files[1], tmp_path).with_suffix(".TextGrid")
    grid.write_text(grid.read_text().replace('"M"', '"x"'))
    write_textgrid(copied(files[3], tmp_path).with_suffix(".TextGrid"), [("phones", [(0, 1, "x")])])
    table = pz.score_corpora(model, sessions[0], tmp_path).to_pandas()
    assert table.enrol[table.log10_lr.idxmax()] == files[1].parent.name
    assert (table.score.isna() == (table.test == files[3].stem)).all()
    assert table.reason[table.score.isna()].str.contains("cannot be used").all()


@pytest.mark.parametrize("change", [upsampled, lambda samples: transmit(samples, 16000, "g711")])
def test_audio_that_lacks_the_band_is_never_scored(model, sessions, files, tmp_path, change):
    narrow = copied(files[1], tmp_path / "in", change)
    alone = pz.score_corpora(model, sessions[0], narrow)
    assert alone["score"].null_count == 6
    assert "bandwidth is 8000 Hz" in pz.left_out(alone)[narrow.stem]
    with pytest.raises(pz.PolezeroError, match="bandwidth is 8000 Hz"):
        pz.enrol(model, narrow)
    copied(files[3], tmp_path / "in")
    table = scored(model, sessions[0], tmp_path / "in", tmp_path / "a.parquet", status=1)
    assert (table.score.isna() == (table.test == narrow.stem)).all()
    assert table.log10_lr[table.test == narrow.stem].isna().all()
    said = polezero(
        "compare",
        model,
        "--known",
        files[0],
        "--questioned",
        narrow,
        "-o",
        tmp_path / "a.html",
        status=1,
    )
    assert "bandwidth" in said
    assert "Likelihood ratio:" not in (tmp_path / "a.html").read_text()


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


def test_a_case_is_bounded_and_can_be_repeated(model, files, tmp_path):
    same = pz.compare(model, files[0], files[1], tmp_path / "a.html")
    other = pz.compare(model, files[0], files[3])
    assert other.bounds[0] <= other.log10_lr < 0 < same.log10_lr <= same.bounds[1]
    assert same.unbounded_log10_lr > same.log10_lr
    assert (
        same.unbounded_log10_lr
        == pz.score_corpora(model, files[0], files[1])["log10_lr"][0].as_py()
    )
    assert same.known.used == {"N": 10, "M": 5}
    polezero(
        "compare", model, "--known", files[0], "--questioned", files[1], "-o", tmp_path / "b.html"
    )
    assert (tmp_path / "a.html").read_bytes() == (tmp_path / "b.html").read_bytes()


def test_a_case_that_cannot_be_weighed_gives_the_reason(model, strangers, files, tmp_path):
    brief = copied(files[1], tmp_path / "brief", lambda samples: (samples[:10000], 16000))
    with pytest.raises(pz.PolezeroError, match="for other audio"):
        pz.compare(model, files[0], brief)
    write_textgrid(brief.with_suffix(".TextGrid"), [("phones", [(0.2, 0.3, "N"), (0.4, 0.5, "M")])])
    assert "too little speech" in pz.compare(model, files[0], brief).reasons[0]
    assert (
        "same speech"
        in pz.compare(model, files[0], shutil.copytree(files[0].parent, tmp_path / "copy")).reasons[
            0
        ]
    )
    write_textgrid(brief.with_suffix(".TextGrid"), [("phones", [(0, 1, "x")])])
    assert pz.compare(model, files[0], brief, tmp_path / "a.html").log10_lr is None
    with pytest.raises(pz.PolezeroError, match="several speakers"):
        pz.compare(model, strangers, files[0])


def test_bad_models_and_populations_get_a_message(model, reference, strangers, sessions, tmp_path):
    whole, output = model.read_bytes(), tmp_path / "out"
    for damaged in (b"", whole[:5000], whole[:90000] + b"xx" + whole[90002:]):
        (tmp_path / "bad").write_bytes(damaged)
        assert "damaged" in polezero("enrol", tmp_path / "bad", strangers, "-o", output, status=1)
    assert "too few speakers" in polezero("train", strangers, "-o", output, status=1)
    assert "has no speaker" in polezero("train", reference.parent, "-o", output, status=1)
    assert "too few for 8000" in polezero(
        "train", reference, "-o", output, "--system", "mfcc", "--components", 8000, status=1
    )
    assert "not a model file" in polezero("train", reference, "-o", reference, status=1)
    assert "not a speakers file" in polezero("enrol", model, strangers, "-o", model, status=1)
    speakers = pz.enrol(pz.train(reference, system="mfcc", components=2), sessions[0], output)
    with pytest.raises(pz.PolezeroError, match="another model"):
        pz.score_corpora(model, speakers, sessions[1])
    with pytest.raises(pz.PolezeroError, match="is a speakers file"):
        pz.enrol(output, strangers)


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
    source = Source.open(twice, Reading())
    plan = make_plan(source, survey_sample(source), "polezero", None, ("room", "line"))
    with listening(source, plan.system, plan.labels) as listener:
        pairs = split_speakers(listener.hear().tokens, plan.conditions)
    assert len(pairs) == 2
    for pair in pairs:
        for enrol, test in (pair.main, pair.spare):
            assert [name[-4:] for name in (*enrol.spans, *test.spans)] == ["room", "line"]
            assert next(iter(enrol.spans))[:-4] != next(iter(test.spans))[:-4]


def test_a_caller_learns_which_recordings_were_left_out(reference, strangers, tmp_path):
    (tmp_path / "bad.wav").write_text("no audio")
    bad = pz.Recording(str(tmp_path / "bad.wav"), speaker="synth0-01")
    model = pz.train([reference, bad], tmp_path / "model.pz", "mfcc", components=2)
    assert list(model.left_out) == list(pz.Model.load(tmp_path / "model.pz").left_out) == ["bad"]
    assert list(pz.enrol(model, [strangers, bad]).left_out) == ["bad"]
    assert list(pz.left_out(pz.score_corpora(model, strangers, [strangers, bad]))) == ["bad"]
    assert list(pz.evaluate([reference, bad], tmp_path / "results", "mfcc")["left_out"]) == ["bad"]
    said = polezero(
        "enrol", tmp_path / "model.pz", strangers, bad.path, "-o", tmp_path / "s", status=1
    )
    assert "Left out" in said


def test_a_keyed_list_of_paths_is_scored_as_csv_and_fused(model, files, tmp_path):
    """VoxCeleb's form. Each line names two recordings, though the corpus has speakers."""
    names = [f"{path.parent.name}/{path.name}" for path in files]
    lines = [f"{int(a[:9] == b[:9])} {a} {b}" for a in names[::2] for b in names[1::2]]
    (tmp_path / "list.txt").write_text("\n".join(lines))
    manifest = files[0].parents[1] / "manifest.csv"
    said = polezero(
        "score", model, "--enrol", manifest, "--test", manifest, "--trials", tmp_path / "list.txt",
        "-o", tmp_path / "scores.csv",
    )  # fmt: skip
    table = pd.read_csv(tmp_path / "scores.csv")
    assert table.enrol.tolist() == [line.split()[1] for line in lines]
    assert (table.target == (table.enrol_speaker == table.test_speaker)).all()
    assert (
        f"EER {pz.metrics.eer(*(table.log10_lr[table.target == k].dropna() for k in (1, 0))):.1%}"
        in said
    )
    assert pz.fuse([tmp_path / "scores.csv"], tmp_path / "fused")["systems"]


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
    few = load_corpus(corpus / "manifest.csv")[:20]
    assert pz.train(few, components=4).labels == ["speech", "/n/", "/m/"]
    for grid in corpus.glob("*/*.TextGrid"):  # in SAMPA, N and M are not /n/ and /m/
        grid.write_text(re.sub('"(AA|IY|EH)"', '"a:"', grid.read_text()))
    assert pz.train(few, components=4).labels == ["speech"]
    assert "/n/ and /m/ are left out" in caplog.text


def test_a_trial_list_may_name_a_speaker_whom_only_a_tier_names(model, files, tmp_path):
    grid = copied(files[1], tmp_path).with_suffix(".TextGrid")
    grid.write_text(grid.read_text().replace('"phones"', '"ann - phones"'))
    (tmp_path / "list.txt").write_text(f"{files[0].stem} ann target\n")
    table = pz.score_corpora(
        model, files[0], grid.with_suffix(".wav"), trials=tmp_path / "list.txt"
    )
    assert table["log10_lr"][0].as_py() > 0


def test_worker_processes_train_the_model_that_threads_do(reference, tmp_path):
    few = load_corpus(reference)[:20]
    for jobs in (1, 5):
        pz.train(few, tmp_path / str(jobs), components=4, jobs=jobs)
    assert (tmp_path / "1").read_bytes() == (tmp_path / "5").read_bytes()


def test_one_component_leaves_no_stream_without_any():
    system = pz.Model.load(STORED / "2" / "systems" / "polezero.pz").system
    uneven = replace(system, streams=(system.streams[0]._replace(components=2), system.streams[1]))
    assert [stream.components for stream in uneven.changed(1).streams] == [1, 1]

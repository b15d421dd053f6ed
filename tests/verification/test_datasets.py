"""`extract --for MODEL`: a dataset that scores as its audio does, once that is gone."""

import shutil

import numpy as np
import pytest
import soundfile

import polezero_fast as pz
from benchmarks.helpers import transmit
from polezero_fast.pipeline import worker
from tests.helpers import STORED, polezero, speech, write_textgrid
from tests.verification.helpers import copied, scored

MODELS = [*sorted(STORED.glob("*/systems/*.pz")), *sorted(STORED.glob("*/model.pz"))]
DEFAULT = STORED / "2" / "systems" / "polezero.pz"


@pytest.fixture
def sides(files, tmp_path):
    """Two folders of annotated audio that a test may delete."""
    for path in files[:6]:
        copied(path, tmp_path / path.stem[-1])
    return tmp_path / "a", tmp_path / "b"


def without_audio(model, folder, *options, status=0):
    dataset = folder.with_suffix(".set")
    polezero("extract", folder, "--for", model, "-o", dataset, *options, status=status)
    shutil.rmtree(folder)
    return shutil.move(dataset, folder.with_suffix(".moved"))


@pytest.mark.parametrize("model", MODELS, ids=lambda path: "-".join(path.relative_to(STORED).parts))
def test_every_system_gives_the_same_scores_and_ratios(model, sides, tmp_path):
    samples, phones = speech(0, 600)  # several chunks, in more than one part
    soundfile.write(sides[1] / "long.wav", samples, 16000)
    write_textgrid(sides[1] / "long.TextGrid", [("phones", phones)], len(samples) / 16000)
    expected = pz.score_corpora(model, *sides)
    assert expected["score"].null_count == 0
    known, test = (without_audio(model, side) for side in sides)
    assert pz.score_corpora(model, known, test).equals(expected)
    assert len(pz.Dataset(test).parts) > 1
    pz.enrol(model, known, tmp_path / "speakers.pz")
    assert pz.score_corpora(model, tmp_path / "speakers.pz", test).equals(expected)


@pytest.mark.parametrize("labels", [None, "N,M"])
def test_a_model_for_calls_gives_the_same_too(reference, sides, labels):
    for path in (*sides[0].glob("*.wav"), *sides[1].glob("*.wav")):
        soundfile.write(path, *transmit(*soundfile.read(path), "telephone+g711"))
    likes = dict.fromkeys(("enrol_like", "test_like"), sides[0])
    model = pz.train(reference, labels=labels, components=2, **likes)
    assert model.system.name == ("polezero-phones-warped" if labels else "polezero")
    expected = pz.score_corpora(model, *sides)
    assert expected["log10_lr"].null_count < len(expected)
    for side in sides:
        pz.extract_corpus(side, side.with_suffix(".set"), for_model=model)
        shutil.rmtree(side)
    assert pz.score_corpora(model, *(side.with_suffix(".set") for side in sides)).equals(expected)


def test_a_case_is_the_same_from_one_dataset_or_several(files, tmp_path):
    known, *questioned = (copied(files[n], tmp_path / str(n)).parent for n in (0, 1, 3))
    expected = pz.compare(DEFAULT, known, questioned)
    known, *questioned = (without_audio(DEFAULT, folder) for folder in (known, *questioned))
    case = pz.compare(DEFAULT, known, questioned)
    assert (case.reasons, case.contributions) == (expected.reasons, expected.contributions)
    assert case.questioned.measures == expected.questioned.measures
    assert case.questioned.stretches == expected.questioned.stretches
    case = pz.compare(DEFAULT, known, questioned[0], tmp_path / "case.html")
    assert case.unbounded_log10_lr == pz.compare(DEFAULT, *files[:2]).unbounded_log10_lr > 0
    assert "part-00001-of-1" in (tmp_path / "case.html").read_text()


def test_recordings_that_fail_keep_their_trials_and_reasons(sides, files, tmp_path):
    (sides[1] / "bad.wav").write_text("no audio")
    copied(files[7], sides[1], lambda samples: transmit(samples, 16000, "g711"))
    soundfile.write(sides[1] / "silent.wav", np.zeros(32000), 16000)
    expected = pz.score_corpora(DEFAULT, *sides)
    assert set(pz.left_out(expected)) == {"bad", files[7].stem}
    found = pz.score_corpora(DEFAULT, sides[0], without_audio(DEFAULT, sides[1], status=1))
    assert found.equals(expected)
    assert pz.left_out(found) == pz.left_out(expected)


def test_options_and_speakers_that_tiers_name_survive(files, tmp_path):
    (folder := tmp_path / "in" / "call").mkdir(parents=True)
    first, second = speech(0, 20)[0], speech(1, 20)[0]
    turn_s, end_s = len(first) / 16000, (len(first) + len(second)) / 16000
    soundfile.write(folder / "a.wav", np.r_[first, second], 16000)
    turns = [("ann - phones", [(0, turn_s, "x")]), ("bob - phones", [(turn_s, end_s, "x")])]
    write_textgrid(folder / "a.TextGrid", turns, end_s)
    (tmp_path / "list.txt").write_text("synth1-01 bob\nsynth1-01 ann\n")
    options = "--speaker-folder", 1, "--trials", tmp_path / "list.txt"
    expected = scored(DEFAULT, files[0], folder, tmp_path / "a.parquet", *options)
    assert expected.score.nunique() == 2
    dataset = without_audio(DEFAULT, folder, *options[:2])
    assert scored(DEFAULT, files[0], dataset, tmp_path / "b.parquet", *options).equals(expected)


def test_its_rows_are_read_even_where_the_audio_remains(sides, tmp_path, monkeypatch):
    expected = pz.score_corpora(DEFAULT, sides[0], sides[0])
    pz.extract_corpus(sides[0], tmp_path / "set", for_model=DEFAULT)
    monkeypatch.setattr(worker, "open_audio", None)
    assert pz.score_corpora(DEFAULT, tmp_path / "set", tmp_path / "set").equals(expected)


def test_it_never_serves_a_model_that_needs_other_features(sides, tmp_path):
    other, dataset = DEFAULT.with_stem("mfcc-tuned"), tmp_path / "set"
    pz.extract_corpus(sides[0], dataset, for_model=DEFAULT)
    expected = pz.score_corpora(other, *sides)
    assert pz.score_corpora(other, dataset, sides[1]).equals(expected)  # from its audio
    for options in (("--for", other), ()):
        assert "other settings" in polezero("extract", sides[0], "-o", dataset, *options, status=1)
    shutil.rmtree(sides[0])
    with pytest.raises(pz.PolezeroError, match=r"lacks the features.*--for MODEL"):
        pz.score_corpora(other, dataset, sides[1])
    with pytest.raises(pz.PolezeroError, match="degraded copies"):
        pz.train(dataset)


@pytest.mark.parametrize("option", [("--labels", "N"), ("--hop", 0.01), ("--preset", "paper1")])
def test_the_model_decides_what_is_measured(audio, tmp_path, option):
    said = polezero("extract", audio, "--for", DEFAULT, "-o", tmp_path / "set", *option, status=1)
    assert "The model decides" in said
    assert not (tmp_path / "set").exists()

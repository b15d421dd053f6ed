"""The default system on real speakers whom it has not heard: when it gives a number, and which."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import soundfile
import soxr

import polezero_fast as pz
from benchmarks.accuracy import degradations, trials
from tests.helpers import polezero, write_textgrid


@pytest.fixture(scope="module")
def reference(librispeech, tmp_path_factory):
    """The 40 speakers of dev-clean, as bare audio."""
    speakers = trials.librispeech(librispeech.parent, "dev-clean")
    return trials.copies(speakers, tmp_path_factory.mktemp("reference"))


@pytest.fixture(scope="module")
def model(reference, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.pz"
    pz.train(reference, path)
    return pz.Model.load(path)


@pytest.fixture(scope="module")
def unseen(librispeech):
    return trials.librispeech(librispeech.parent, "test-clean")


@pytest.fixture(scope="module")
def men(unseen, tmp_path_factory):
    return trials.copies(trials.of_sex(unseen, "M"), tmp_path_factory.mktemp("unseen"))


@pytest.fixture(scope="module")
def chapters(men):
    """The files of two chapters of one man, and of one of another."""

    def paths(speaker):
        own = [r for r in men if r.speaker == speaker]
        sessions = sorted({r.columns["session"] for r in own})
        return [[r.path for r in own if r.columns["session"] == one] for one in sessions]

    return *paths("7021"), paths("1089")[0]


def joined(paths):
    return np.concatenate([soundfile.read(path)[0] for path in paths])


def written(path, samples, rate=16000):
    soundfile.write(path, samples, rate)
    return path


def test_clean_speech_is_told_apart_and_mostly_given_a_ratio(model, men):
    table = trials.scored(model, men, men, files=True)
    found = trials.figures(table)
    assert found["eer"] < 0.06
    assert found["cllr"] < 0.3
    assert table.log10_lr.isna().mean() < 0.15
    assert (table.log10_lr.isna() == table.reason.notna()).all()
    assert table.score.notna().all()


@pytest.mark.parametrize("name", ["white", "rumble", "babble", "room", "microphone"])
def test_a_shared_condition_gives_no_false_strength(model, men, unseen, tmp_path, name):
    talkers = [soundfile.read(r.path)[0] for r in trials.of_sex(unseen, "F")[::20]]
    channel = (
        degradations.babble(0, talkers) if name == "babble" else getattr(degradations, name)(0)
    )
    sent = trials.copies(men, tmp_path, channel)
    table = trials.scored(model, sent, sent)
    assert trials.false_support(table) <= 0.03
    assert (table.log10_lr[table.target] > 0).mean() > 0.4  # refusing is not the product


def test_other_populations_give_no_false_strength(model, librispeech):
    """Withholding every trial would give no false support, so some must get the right answer.

    The floors on same-speaker trials are low because the checks withhold most of them: 14 of
    AN4's 126 get a ratio, and 2 of the children's 24.
    """
    # The least shares: of trials given a ratio, of different-speaker trials under LR 1, and of
    # same-speaker trials over it. A withheld trial counts against each.
    for corpus, every, given, rejected, supported in (
        ("an4", 4, 0.5, 0.47, 0.09),  # measured: 0.56, 0.53 and 0.11
        ("children", 2, 0.32, 0.35, 0.08),  # measured: 0.38, 0.40 and 0.083
    ):
        recordings = trials.unseen(librispeech.parent, corpus, every)
        table = trials.scored(model, recordings, recordings)
        assert trials.false_support(table) <= 0.03, corpus
        assert table.log10_lr.notna().mean() >= given, corpus
        assert (table.log10_lr[~table.target] < 0).mean() >= rejected, corpus
        assert (table.log10_lr[table.target] > 0).mean() >= supported, corpus


def test_a_case_adds_up_and_less_speech_never_widens_its_bounds(model, chapters, tmp_path):
    same, other = (pz.compare(model, chapters[0], side) for side in chapters[1:])
    assert other.log10_lr < 0 < 1 < same.log10_lr
    parts = sum(part.log10_lr for part in same.contributions) + same.offset
    assert parts == pytest.approx(same.unbounded_log10_lr)
    target, nontarget = same.validation
    assert len(target) <= 40
    assert len(nontarget) <= 5 * 2 * 6  # five folds of four men and four women, and each pair once
    like, validation = np.zeros(4), model.validation
    bounds = np.array(
        [validation.bounds((n, n), like) for n in range(validation.bin_seconds.shape[1])]
    )
    assert (np.diff(bounds[:, 0]) >= 0).all()
    assert (np.diff(bounds[:, 1]) <= 0).all()


@pytest.mark.parametrize(
    ("change", "cause", "remedy"),
    [
        (
            lambda x: degradations.white(0, 0)(x, 16000, np.random.default_rng(0)),
            "noise",
            "--test-like",
        ),
        (
            lambda x: degradations.call(0)(x, 16000, np.random.default_rng(0)),
            "bandwidth",
            "--test-like",
        ),
        (lambda x: (soxr.resample(x, 16000, 6000), 16000), "pitch", "REFERENCE_CORPUS"),
        (lambda x: (x[16000:30000], 16000), "too little speech", "more of it"),
        (lambda x: (degradations.music(10, 16000, np.random.default_rng(0)), 16000), "speech", ""),
    ],
)
def test_outside_the_range_there_is_a_reason_and_no_number(
    model, chapters, tmp_path, change, cause, remedy
):
    questioned = written(tmp_path / "q.wav", *change(joined(chapters[1])))
    case = pz.compare(model, chapters[0], questioned, tmp_path / "case.html")
    assert case.log10_lr is None
    assert any(cause in reason and remedy in reason for reason in case.reasons)
    assert "Likelihood ratio:" not in (tmp_path / "case.html").read_text()
    (row,) = pz.score_corpora(model, chapters[0][0], questioned).to_pylist()
    assert row["log10_lr"] is None
    assert cause in row["reason"]


def test_a_sex_that_the_reference_lacks_is_withheld_and_still_scored(model, men):
    of_men = replace(model, reference=model.reference | {"sexes": {"m": 20}})
    (row,) = pz.score_corpora(
        of_men, men[0], replace(men[-1], columns={"sex": "female"})
    ).to_pylist()
    assert row["log10_lr"] is None
    assert "sex is F" in row["reason"]
    assert np.isfinite(row["score"])


def test_two_slow_sides_get_no_support_from_their_slowness(model, men):
    """This reader is slower than nearly all the reference, in both his chapters."""
    slow = [r for r in men if r.speaker == "1089"]
    table = trials.scored(model, slow, slow)
    assert table.reason.str.contains("both slower").all()


def test_the_same_speech_is_refused_or_counted_once(model, reference, chapters, tmp_path):
    known, questioned, _ = chapters
    excerpt = 0.3 * soxr.resample(soundfile.read(known[0])[0][20_000:90_000], 16000, 22050)
    copy = written(tmp_path / "copy.ogg", excerpt, 22050)
    assert "same speech is on both" in pz.compare(model, known, [*questioned, copy]).reasons[0]
    twin = written(tmp_path / "twin.wav", np.outer(joined(known), [1, 0.5]))
    assert (
        "same speech"
        in pz.compare(model, twin, twin, known_channel=1, questioned_channel=2).reasons[0]
    )
    again = written(tmp_path / "z.flac", 0.5 * soundfile.read(questioned[0])[0])
    once, twice = (pz.compare(model, known, side) for side in (questioned, [*questioned, again]))
    assert twice.unbounded_log10_lr == pytest.approx(once.unbounded_log10_lr)
    insider = written(tmp_path / "insider.wav", 0.5 * soundfile.read(reference[0].path)[0])
    assert (
        f"reference speaker {reference[0].speaker}"
        in pz.compare(model, insider, questioned).reasons[0]
    )


def test_two_voices_get_no_number_until_the_turns_are_marked(model, chapters, tmp_path):
    first, second = joined(chapters[2]), joined(chapters[1])[: 10 * 16000]
    both, turn_s = written(tmp_path / "q.wav", np.r_[first, second]), len(first) / 16000
    (reason,) = pz.compare(model, chapters[0], both).reasons
    assert "two voices" in reason
    assert float(reason.split(": q ")[1].split()[0]) == pytest.approx(turn_s, abs=2.5)
    assert pz.compare(model, chapters[0], pz.Recording(str(both), end_s=turn_s)).log10_lr < 0
    tiers = [("A", [(0, turn_s, "turn")]), ("B", [(turn_s, turn_s + 10, "turn")])]
    write_textgrid(both.with_suffix(".TextGrid"), tiers, turn_s + 10)
    a, b = (pz.compare(model, chapters[0], both, questioned_tier=tier) for tier in "AB")
    assert a.log10_lr < 0 < b.log10_lr


def test_a_corpus_gives_a_model_for_an_interview_against_a_call(librispeech, chapters, tmp_path):
    """The known speaker is in the corpus, and the questioned side has no labels."""
    call = degradations.call(0)(joined(chapters[1]), 16000, np.random.default_rng(0))
    questioned, known = written(tmp_path / "q.wav", *call), tmp_path / "known"
    known.mkdir()
    for path in chapters[0]:
        shutil.copy(path, known)
    said = polezero(
        "compare", librispeech / "manifest.csv", "--known", known, "--questioned", questioned,
        "-o", tmp_path / "case.html", "--save-model", tmp_path / "case.pz",
    )  # fmt: skip
    assert "speaker 7021 was left out" in said
    assert float(said.split("likelihood ratio ")[1].split()[0].rstrip(".")) > 0.5
    page = (tmp_path / "case.html").read_text()
    assert all(
        words in page for words in ("39 men", "were simulated", "manifest.csv", "95% interval")
    )
    stranger = librispeech.parent / "librispeech-singles" / "audio" / "1034-121119-0000.flac"
    other = pz.compare(tmp_path / "case.pz", stranger, questioned)
    assert other.reasons == []
    assert other.log10_lr < 0
    assert "bandwidth" in pz.compare(tmp_path / "case.pz", questioned, stranger).reasons[0]


def test_a_dataset_for_the_model_gives_the_ratios_of_its_audio(model, men, tmp_path):
    own = trials.copies(men[:40], tmp_path / "audio")
    own = [replace(r, speaker=f"{r.speaker}/{r.columns['session']}") for r in own]
    expected = pz.score_corpora(model, own, own)
    assert expected["log10_lr"].null_count < 0.5 * len(expected)
    pz.extract_corpus(own, tmp_path / "set", for_model=model)
    shutil.rmtree(tmp_path / "audio")
    assert pz.score_corpora(model, tmp_path / "set", tmp_path / "set").equals(expected)

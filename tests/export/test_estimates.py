"""Estimates for tokens and speakers."""

import numpy as np
import pandas as pd
import pytest
import soundfile

import polezero_fast as pz
from tests.features.helpers import NASAL, VOWEL, sound
from tests.helpers import extracted, polezero, write_speech, write_textgrid


def tokens_of(folder, pieces, per="token", **choices):
    """The estimates of (label, samples) pieces that follow one another in one recording."""
    edges = np.cumsum([0, *(len(samples) for _, samples in pieces)]) / 16000
    soundfile.write(folder / "a.wav", np.concatenate([x for _, x in pieces]), 16000, "FLOAT")
    intervals = [(*edges[n : n + 2], label) for n, (label, _) in enumerate(pieces)]
    write_textgrid(folder / "a.TextGrid", [("phones", intervals)], edges[-1])
    return pz.estimates(folder / "a.wav", per, **choices).to_pandas()


def test_a_token_has_estimates_only_where_there_is_evidence(tmp_path):
    hiss = 0.01 * np.random.default_rng(0).normal(size=3000)
    nasal, vowel, noise = tokens_of(
        tmp_path, [("N", sound(NASAL)), ("AA", sound(VOWEL)), ("S", hiss)]
    ).itertuples()
    assert abs(nasal.zero1_hz - 720) < 2 * nasal.zero1_se_hz < 80
    assert abs(nasal.zero2_hz - 1550) < 2 * nasal.zero2_se_hz < 80
    assert abs(vowel.pole2_hz - 1150) < 2 * vowel.pole2_se_hz < 50
    assert np.isnan(
        [nasal.zero3_hz, vowel.zero1_hz, vowel.zero1_hz_median, noise.pole1_hz, noise.zero1_hz]
    ).all()


def test_a_speaker_pools_each_labels_tokens_without_the_audio(tmp_path):
    pieces = [
        (label, sound(tract, 100 + 5 * n, seed=n))
        for n in range(6)
        for label, tract in (("N", NASAL), ("AA", VOWEL))
    ]
    tokens = tokens_of(tmp_path, pieces).query("label == 'N'")
    extracted(tmp_path / "a.wav", tmp_path / "set")
    (tmp_path / "a.wav").unlink()
    polezero("export", tmp_path / "set", "--per", "speaker", "-o", tmp_path / "s.csv")
    vowel, nasal = pd.read_csv(tmp_path / "s.csv").itertuples()
    assert (nasal.speaker, nasal.label, nasal.tokens, nasal.zero2_tokens) == ("a", "N", 6, 6)
    assert nasal.zero2_hz == pytest.approx(tokens.zero2_hz.mean())
    assert abs(nasal.zero2_hz - 1550) < 2 * nasal.zero2_se_hz < 2 * tokens.zero2_se_hz.mean()
    assert np.isnan(vowel.zero1_hz)
    polezero("export", tmp_path / "set", "--per", "speaker", "-o", tmp_path / "s.csv")


def test_plain_roots_give_medians_and_no_estimates(tmp_path):
    tokens = tokens_of(tmp_path, [("N", sound(NASAL))], roots="plain")
    assert "zero1_hz_median" in tokens
    assert "zero1_hz" not in tokens
    with pytest.raises(pz.PolezeroError, match="holds no estimates"):
        tokens_of(tmp_path, [("N", sound(NASAL))], "speaker", roots="plain")


def test_tokens_have_their_context_and_any_number_of_points(tmp_path):
    audio = write_speech(tmp_path / "a.wav")
    phones = [(0.1, 0.2, "M"), (0.2, 0.35, "AE"), (0.35, 0.5, "N"), (0.6, 0.7, "N")]
    write_textgrid(
        audio.with_suffix(".TextGrid"), [("words", [(0.1, 0.5, "man")]), ("phones", phones)], 1
    )
    polezero(
        "export",
        audio,
        "--labels",
        "AE,N",
        "--per",
        "token",
        "--points",
        "0,12.5,100",
        "-o",
        tmp_path / "t.csv",
    )
    tokens = pd.read_csv(tmp_path / "t.csv", keep_default_na=False)
    assert tokens[["word", "previous_label", "next_label"]].to_numpy().tolist() == [
        ["man", "M", "N"],
        ["man", "AE", ""],
        ["", "", ""],
    ]
    assert list(tokens.filter(like="f0_hz_at")) == ["f0_hz_at0", "f0_hz_at12.5", "f0_hz_at100"]

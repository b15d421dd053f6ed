"""Nasalised vowels, measures of nasality, and every kind of voice."""

import json
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
import soundfile
import soxr

import polezero_fast as pz
from benchmarks.accuracy import known_roots, vowels
from polezero_fast.simulate.synthesis import Tract, Voice, synthesise
from tests.helpers import extracted, polezero, speech, write_textgrid
from training import known_sounds

I_VOWEL = Tract(((300, 70), (2200, 110), (2900, 160), (3600, 200), (4500, 250)))
FORMANTS = [f"pole{n}_hz" for n in (1, 2, 3, 4)]


def sound(tract, f0_hz=120, seconds=0.3, size=1):
    scaled = Tract(
        *(tuple((size * hz, width) for hz, width in x) for x in (tract.poles, tract.zeros))
    )
    return 0.1 * synthesise(
        scaled, Voice(f0_hz, tilt_hz=(150,)), seconds, 16000, np.random.default_rng(0)
    )


def medians(samples, **settings):
    return pz.extract(samples, 16000, **settings).to_pandas().median(numeric_only=True)


@pytest.mark.parametrize("f0_hz", [110, 200])
def test_a_nasal_pair_has_columns_of_its_own(f0_hz):
    found = medians(
        sound(replace(I_VOWEL, poles=(*I_VOWEL.poles, (1000, 100)), zeros=((1250, 100),)), f0_hz)
    )
    np.testing.assert_allclose(found[FORMANTS[:3]], [300, 2200, 2900], atol=50)
    np.testing.assert_allclose(
        found[["nasal_pole_hz", "nasal_zero_hz", "zero1_hz"]], [1000, 1250, 1250], atol=70
    )
    assert np.isnan(medians(sound(I_VOWEL, f0_hz)).nasal_pole_hz)


def test_amplitudes_are_those_of_the_harmonics():
    tract, f0_hz = Tract(((690, 80), (1610, 90), (2530, 120), (3500, 200))), 115
    hz = f0_hz * np.arange(1, 60)
    b, a = (np.polyval(p[::-1], np.exp(-2j * np.pi * hz / 16000)) for p in tract.polynomials(16000))
    amplitudes = 0.02 * b / a * f0_hz / hz
    samples = (np.exp(2j * np.pi * np.outer(np.arange(4000), hz) / 16000) @ amplitudes).real
    found, db = medians(samples, features="nasality"), 20 * np.log10(abs(amplitudes))
    expected = {
        "a1_db": db[5],
        "a2_db": db[13],
        "a3_db": db[21],
        "h1_h2_db": db[0] - db[1],
        "a1_p0_db": db[5] - db[0],
        "a1_p1_db": db[5] - db[6],
    }
    np.testing.assert_allclose(found[list(expected)], list(expected.values()), atol=0.3)


def test_a1_p0_is_null_where_one_harmonic_would_be_both():
    assert np.isnan(medians(sound(I_VOWEL, 150), features="nasality").a1_p0_db)


def test_opening_a_tubes_velum_moves_the_measures_the_right_way():
    changes = vowels.tube_changes(2, 40).median()
    assert (changes[["p_nasal", "a1_p0_db", "a1_p1_db", "p_all_pole"]] > 0).all()


def test_a_formant_above_the_ceiling_is_null():
    rng = np.random.default_rng(0)
    tracts = [t for _ in range(100) if (t := known_sounds.vowel_tract(rng, 1.2)).poles[3][0] > 4050]
    assert np.mean([medians(sound(tract, 210, 0.1)).pole4_hz > 0 for tract in tracts]) < 0.05


@pytest.mark.parametrize(
    ("size", "f0_range"), [(1, (85, 150)), (1.17, (170, 250)), (1.4, (220, 320))]
)
def test_an_automatic_ceiling_gives_every_voice_its_f4(size, f0_range):
    assert vowels.known_f4(2, 100, size, f0_range).min() >= 0.9


def test_upsampled_telephone_audio_keeps_the_lowest_ceiling():
    samples = speech()[0]
    narrow = soxr.resample(soxr.resample(samples, 16000, 8000), 8000, 16000)
    assert medians(narrow, ceiling_hz="auto").ceiling_hz == 4000
    assert medians(samples, ceiling_hz="auto").ceiling_hz > 4000


def test_each_speaker_keeps_one_ceiling(tmp_path):
    tract, lines = (
        Tract(((500, 80), (1500, 90), (2500, 120), (3500, 200), (4500, 250))),
        ["path,speaker"],
    )
    for name, size, f0_hz in (("man1", 1, 110), ("man2", 1.04, 120), ("child1", 1.4, 260)):
        soundfile.write(tmp_path / f"{name}.wav", sound(tract, f0_hz, 1, size), 16000)
        write_textgrid(tmp_path / f"{name}.TextGrid", [("phones", [(0.2, 0.8, "AH")])], 1)
        lines.append(f"{name}.wav,{name[:-1]}")
    soundfile.write(tmp_path / "call.wav", sound(tract)[::2], 8000)
    (tmp_path / "m.csv").write_text("\n".join([*lines, "call.wav,man"]))
    frames = extracted(tmp_path / "m.csv", tmp_path / "set", "--ceiling", "auto")
    ceilings = frames.groupby("recording").ceiling_hz.unique().map(lambda found: found.item())
    assert 4000 == ceilings.call < ceilings.man1 == ceilings.man2 < ceilings.child1
    child, man = pz.estimates(tmp_path / "set", "speaker").to_pandas().itertuples()
    assert (child.ceiling_hz, man.ceiling_hz) == (ceilings.child1, ceilings.man1)
    assert child.pole4_hz == pytest.approx(4900, rel=0.03)
    assert pz.extract_corpus(tmp_path / "m.csv", tmp_path / "set", ceiling_hz="auto").kept_frames
    polezero("plot", tmp_path / "set", "--recording", "child1", "-o", tmp_path / "a.png")
    header = pz.extract(*soundfile.read(tmp_path / "child1.wav"), ceiling_hz="auto").schema.metadata
    assert json.loads(header[b"polezero"])["settings"]["ceiling_hz"] == ceilings.child1


@pytest.mark.parametrize(
    "changes",
    [{"ceiling_hz": 6000}, {"poles": 32, "zeros": 32}, {"window_s": 0.025}, {"window_s": 0.02}],
    ids=str,
)
def test_other_settings_are_right(changes):
    assert sum(vowels.wrong_and_missing(known_roots.nasals(5, 150, (85, 130)), **changes)) < 0.02


@pytest.mark.parametrize(
    "changes", [{"ceiling_hz": 2500}, {"ceiling_hz": 12000}, {"window_s": 0.01}], ids=str
)
def test_settings_beyond_the_detector_are_refused_unless_the_roots_are_plain(changes):
    with pytest.raises(pz.PolezeroError, match="roots plain"):
        pz.extract(sound(I_VOWEL), 24000, pz.Settings(**changes))
    assert len(pz.extract(sound(I_VOWEL), 24000, roots="plain", **changes))


@pytest.mark.parametrize("f0_hz", [300, 400])
def test_a_high_voice_gives_nulls_and_a_status_rather_than_wrong_values(f0_hz):
    sounds = known_roots.nasals(5, 100, (f0_hz, f0_hz))
    assert vowels.wrong_and_missing(sounds)[0] < 0.03
    statuses = pd.concat(pz.extract(*one[:2]).to_pandas().status for one in sounds[:20])
    assert statuses.mode().item() == "high_f0"


@pytest.mark.parametrize(
    ("window_s", "roots"),
    [*product([0.025, 0.02, 0.015], ["resonances", "plain"]), (0.008, "plain")],
)
def test_a_short_window_finds_a_low_f0(window_s, roots):
    found = pz.extract(sound(I_VOWEL, 85), 16000, window_s=window_s, roots=roots).to_pandas()
    assert (abs(found.f0_hz - 85) < 2)[10:-10].all()

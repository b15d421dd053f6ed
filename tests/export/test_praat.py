"""Formant files that Praat opens."""

import numpy as np
import parselmouth
import pytest

from tests.helpers import extracted, polezero, write_speech


@pytest.mark.parametrize("options", [(), ("--no-track",)])
def test_praat_opens_the_formant_files(audio, tmp_path, options):
    (tmp_path / "m.csv").write_text("path,recording\na.wav,../a\n")
    frames = extracted(tmp_path / "m.csv", tmp_path / "set", "--labels", "N,AA", *options)
    polezero("export", tmp_path / "set", "--praat", "-o", tmp_path / "praat")
    for kind in ("pole", "zero"):
        (path,) = (tmp_path / "praat").rglob(f"a.{kind}s.Formant")
        formant = parselmouth.read(str(path))
        assert np.isnan(formant.get_value_at_time(1, 0.05))
        for read, column in (
            (formant.get_value_at_time, "hz"),
            (formant.get_bandwidth_at_time, "bw_hz"),
        ):
            expected = frames.dropna(subset=f"{kind}2_hz")
            np.testing.assert_allclose(
                [read(2, t) for t in expected.time_s], expected[f"{kind}2_{column}"], atol=0.01
            )


@pytest.mark.parametrize("options", [(), ("--roots", "plain", "--track")])
def test_praat_takes_statistics_of_tracks_with_gaps(tmp_path, options):
    frames = extracted(write_speech(tmp_path / "a.wav"), tmp_path / "set", *options)
    polezero("export", tmp_path / "set", "--praat", "-o", tmp_path)
    formant = parselmouth.read(str(tmp_path / "a.zeros.Formant"))
    assert frames.zero2_hz.isna().any()
    found = parselmouth.praat.call(formant, "Get standard deviation", 2, 0, 0, "hertz")
    assert found == pytest.approx(frames.dropna(subset="zero1_hz").zero2_hz.std(), rel=1e-4)

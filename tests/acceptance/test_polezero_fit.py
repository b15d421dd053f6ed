"""The pole-zero fit to real nasals, beside SciPy."""

import numpy as np
import pytest
import soundfile
from threadpoolctl import threadpool_limits

import polezero_fast as pz
from polezero_fast.annotations.textgrid import read_textgrid
from tests import reference
from training import known_sounds


@pytest.fixture(scope="module")
def nasal_envelopes(librispeech):
    found = []
    for row in known_sounds.librispeech_rows(librispeech, "test-clean")[::3]:
        path = librispeech / row["path"]
        samples, rate = soundfile.read(path)
        for start, end, label in read_textgrid(str(path.with_suffix(".TextGrid")))[1].intervals:
            frame = samples[round((start + end - 0.04) / 2 * rate) :][:640]
            if (
                label == "N"
                and end - start > 0.075
                and (f0 := pz.extract(frame, rate)["f0_hz"][0].as_py())
            ):
                power = reference.power_spectrum(frame, np.hanning(640), 2048)[:513]
                found.append(
                    np.interp(
                        reference.grid(128) * 4000 / np.pi,
                        *reference.harmonic_peaks(power, f0, 8000),
                    )
                )
    return np.array(found)


def test_fit_is_as_good_as_scipy_on_real_nasals(nasal_envelopes):
    with threadpool_limits(1):
        converged = np.array([reference.converged_rms_db(one) for one in nasal_envelopes])
    ratios = {}
    for effort in ("normal", "high"):
        fit = pz.fit_spectra(nasal_envelopes, effort=effort)
        errors = reference.rms_db(nasal_envelopes, fit.b, fit.a)
        np.testing.assert_allclose(fit.rms_db, errors, atol=0.01)
        assert (errors - converged).max() < 3
        ratios[effort] = errors.mean() / converged.mean()
    print(len(converged), converged.mean(), ratios)
    assert ratios["normal"] < 1.05
    assert ratios["high"] < 1.01

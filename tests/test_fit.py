import numpy as np
import pytest
import soundfile
from threadpoolctl import threadpool_limits

import polezero_fast as pz
from polezero_fast.annotations.textgrid import read_textgrid
from tests import reference
from tests.test_kernels import stable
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


@pytest.mark.parametrize(
    ("points", "zeros", "poles"),
    [(64, 11, 11), (65, 0, 10), (37, 4, 6), (256, 24, 24), (1024, 7, 2), (200, 32, 32)],
)
def test_known_models_are_recovered(points, zeros, poles):
    rng = np.random.default_rng(points)
    b, a = (
        np.array([stable(rng, order, (0.6, 0.9)) for _ in range(21)]) for order in (zeros, poles)
    )
    spectra = reference.log_response(b, a, points) + rng.normal(0, 20, (21, 1))
    fit = pz.fit_spectra(spectra, zeros=zeros, poles=poles)
    assert (fit.b.shape, fit.a.shape) == (b.shape, a.shape)
    assert (fit.a[:, 0] == 1).all()
    assert reference.rms_db(spectra, fit.b, fit.a).max() < 0.05


def test_ill_conditioned_spectra_do_not_blow_up():
    rng = np.random.default_rng(0)
    steps = rng.normal(0, 0.25, (3000, 64)) - rng.uniform(0, 0.15, (3000, 1))
    spectra = np.r_[steps.cumsum(axis=1), np.zeros((1, 64))]
    fit = pz.fit_spectra(spectra)
    assert reference.rms_db(spectra, fit.b, fit.a).max() < 4
    assert max(abs(np.roots(a)).max() for a in fit.a) < 1


def test_a_frame_does_not_depend_on_its_neighbours():
    spectra = np.random.default_rng(0).normal(0, 0.3, (2100, 64)).cumsum(axis=1)
    whole, backward = pz.fit_spectra(spectra), pz.fit_spectra(spectra[:4:-1])
    assert np.array_equal(whole.b[:4:-1], backward.b)
    assert np.array_equal(whole.a[7], pz.fit_spectra(spectra[7]).a[0])


@pytest.mark.parametrize(
    ("spectra", "choices", "message"),
    [
        (np.full((2, 64), -np.inf), {}, "Frame 0 .* infinity"),
        (np.zeros((2, 10)), {}, "10 frequencies"),
        (np.zeros((2, 64), complex), {}, "real numbers"),
        (np.zeros((2, 64)), {"poles": 10**6}, "poles cannot be"),
    ],
)
def test_bad_spectra_are_refused(spectra, choices, message):
    with pytest.raises(pz.PolezeroError, match=message):
        pz.fit_spectra(spectra, **choices)

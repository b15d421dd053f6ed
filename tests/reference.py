"""Slow, obvious float64 versions of the kernels, to compare the fast ones with."""

import numpy as np
from scipy.optimize import minimize

DB = 20 / np.log(10)


def grid(points):
    return np.pi * (np.arange(points) + 0.5) / points


def powers(points, order):
    return np.exp(-1j * np.outer(grid(points), np.arange(order + 1)))


def log_response(b, a, points):
    b, a = np.asarray(b, float), np.asarray(a, float)
    numerator = b @ powers(points, b.shape[-1] - 1).T
    return np.log(np.abs(numerator / (a @ powers(points, a.shape[-1] - 1).T)))


def rms_db(log_magnitude, b, a):
    residual = log_magnitude - log_response(b, a, log_magnitude.shape[-1])
    return DB * np.sqrt(np.mean(residual**2, axis=-1))


def split(theta, zeros):
    return theta[: zeros + 1], np.r_[1, theta[zeros + 1 :]]


def residual(theta, log_magnitude, zeros):
    return log_magnitude - log_response(*split(theta, zeros), len(log_magnitude))


def jacobian(theta, log_magnitude, zeros):
    b, a = split(theta, zeros)
    zb, za = powers(len(log_magnitude), len(b) - 1), powers(len(log_magnitude), len(a) - 1)
    return np.hstack([-(zb / (zb @ b)[:, None]).real, (za / (za @ a)[:, None]).real[:, 1:]])


def minimum_phase(log_magnitude):
    points = len(log_magnitude)
    z = powers(points, points - 1)
    return np.exp(z @ np.linalg.solve(z.real, log_magnitude))


def start(log_magnitude, zeros, poles, passes=5):
    target = minimum_phase(log_magnitude)
    zb, za = powers(len(target), zeros), powers(len(target), poles)
    columns = np.hstack([zb, -target[:, None] * za[:, 1:]])
    weight = np.ones(len(target))
    for _ in range(passes):
        left, right = columns * weight[:, None], target * weight
        theta = np.linalg.lstsq(np.r_[left.real, left.imag], np.r_[right.real, right.imag])[0]
        weight = 1 / np.abs(zb @ theta[: zeros + 1])
    return theta


def converged_rms_db(log_magnitude, zeros=11, poles=11):
    """The error of SciPy's BFGS, run to convergence from the reweighted start."""
    centred = log_magnitude - log_magnitude.mean()

    def criterion(theta):
        f = residual(theta, centred, zeros)
        return f @ f, 2 * jacobian(theta, centred, zeros).T @ f

    found = minimize(criterion, start(centred, zeros, poles), jac=True, method="BFGS")
    return DB * np.sqrt(found.fun / len(centred))


def power_spectrum(frame, window, size):
    return np.abs(np.fft.rfft((frame - np.average(frame, weights=window)) * window, size)) ** 2


def harmonic_peaks(power, f0, rate):
    """Frequency and log magnitude of the highest bin near each multiple of f0."""
    hz = np.linspace(0, rate / 2, len(power))
    bands = [np.flatnonzero(abs(hz - due) < f0 / 2) for due in np.arange(f0, 0.46 * rate, f0)]
    peaks = [band[power[band].argmax()] for band in bands]
    return hz[peaks], 0.5 * np.log(power[peaks])


def resonances(polynomial, rate):
    roots = np.roots(polynomial)
    roots = roots[roots.imag > 0]
    roots = roots[np.argsort(np.angle(roots))]
    return np.angle(roots) * rate / (2 * np.pi), np.abs(np.log(np.abs(roots))) * rate / np.pi


def detect(net, inputs):
    """One frame's logits: (cells, maps and traits), and its summaries."""

    def layer(weights, x, stride=1):
        width = (weights.shape[1] - 1) // x.shape[1]
        x = np.pad(x, [((width - stride) // 2,) * 2, (0, 0)])
        starts = range(0, len(x) - width + 1, stride)
        return np.array([weights @ np.r_[x[n : n + width].ravel(), 1] for n in starts])

    def relu(x):
        return np.maximum(x, 0)

    fine = relu(layer(net.fine, inputs, 2))
    middle = relu(layer(net.middle, fine, 2))
    coarse = relu(layer(net.coarse, middle, 2))
    whole = relu(layer(net.whole, coarse[:8].reshape(1, -1)))
    coarse = relu(layer(net.coarse_again, coarse) + layer(net.context, whole))
    middle = relu(middle + layer(net.middle_again, coarse).reshape(middle.shape))
    fine = relu(fine + layer(net.fine_again, middle).reshape(fine.shape))
    fine = relu(fine + layer(net.last, fine))
    return layer(net.maps, fine).reshape(len(inputs), -1), layer(net.summary, whole)[0]


def sections(hz, roots, signs):
    """The log magnitude of analogue poles (+1) and zeros (-1), each a frequency and a bandwidth."""
    s = np.array([2j * f - bandwidth for f, bandwidth in roots])[:, None] / 2
    return -np.dot(signs, np.log(abs((1j * hz - s) * (1j * hz - s.conj()))))


def bilateral(keys, own, offset, distances, votes, weighting):
    """One frame's mean of itself and of nine key frames, the middle one its own."""
    reach, width, tolerance, own_weight = weighting
    lags = np.arange(-4, 5)
    weights = np.exp(-(((lags - offset) / width) ** 2) / 2) / (1 + (distances / tolerance) ** 3)
    weights *= votes * (abs(lags) <= reach)
    return (weights @ keys + own_weight * own) / (weights.sum() + own_weight)

"""Realistic degradations of 16 kHz speech, and sounds that are not speech.

A factory's seed fixes the condition; it returns `(samples, rate, rng) -> (samples, rate)`, whose
rng draws the noise waveform. The output keeps the input's timing and duration. SNR is against
the whole recording's power. Noise can take a peak past 1, so store the output as floats.
"""

import subprocess

import numpy as np
import soxr
from scipy import signal


def _scaled(x, rms):
    return x * (rms / max(np.sqrt(np.mean(x**2)), 1e-12))


def _add(x, noise, snr_db):
    return x + _scaled(noise, np.sqrt(np.mean(x**2)) * 10 ** (-snr_db / 20))


def _butter(x, rate, order, hz, kind):
    return signal.sosfilt(signal.butter(order, hz, kind, fs=rate, output="sos"), x)


def white(seed, snr_db=20):
    """Additive white Gaussian noise; the seed has nothing to fix."""
    return lambda x, rate, rng: (_add(x, rng.standard_normal(len(x)), snr_db), rate)


def rumble(seed, snr_db=15):
    """Traffic or ventilation: Gaussian noise through a low Butterworth band-pass."""
    fixed = np.random.default_rng(seed)
    order, band = fixed.integers(1, 3), (fixed.uniform(20, 50), fixed.uniform(120, 400))

    def apply(x, rate, rng):
        noise = _butter(rng.standard_normal(len(x)), rate, order, band, "bandpass")
        return _add(x, noise, snr_db), rate

    return apply


def babble(seed, talkers, snr_db=12):
    """Six of `talkers` (at the recording's rate), equally loud, looped from random offsets."""
    chosen = np.resize(np.random.default_rng(seed).permutation(len(talkers)), 6)
    voices = [_scaled(np.asarray(talkers[i], float), 1) for i in chosen]

    def apply(x, rate, rng):
        noise = sum(v[(rng.integers(len(v)) + np.arange(len(x))) % len(v)] for v in voices)
        return _add(x, noise, snr_db), rate

    return apply


def room(seed):
    """A shoebox by Allen and Berkley's image-source method, with the direct sound at lag 0."""
    fixed = np.random.default_rng(seed)
    size, rt60 = fixed.uniform((3.5, 3, 2.4), (7, 5, 3.2)), fixed.uniform(0.3, 0.6)
    mouth = mic = np.zeros(3)
    while not 0.7 <= np.linalg.norm(mouth - mic) <= 2:
        mouth, mic = fixed.uniform((0.5, 0.5, 0.8), (*(size[:2] - 0.5), 1.7), (2, 3))
    axes = [np.arange(-n, n + 1) for n in (343 * rt60 / size).astype(int) + 1]
    offsets = [
        i * side + np.where(i % 2, side - s, s) - m
        for i, side, s, m in zip(axes, size, mouth, mic, strict=True)
    ]
    metres = np.sqrt(sum(d**2 for d in np.ix_(*offsets)))
    near = metres < 343 * rt60
    metres, bounces = metres[near], sum(abs(i) for i in np.ix_(*axes))[near]
    lags = np.rint((metres - metres.min()) / 343 * 16000).astype(int)
    # Eyring's formula is only a start in a shoebox: correct it by Schroeder's decay (T20).
    loss = 0.0805 / (2 * np.sum(1 / size) * rt60)
    for _ in range(4):
        response = np.bincount(lags, np.exp(-loss * bounces) / metres)
        response = _butter(response, 16000, 2, 60, "highpass")
        left = 1 - np.cumsum(response**2) / np.sum(response**2)
        loss *= 3 * np.sum((left < 10**-0.5) & (left > 10**-2.5)) / 16000 / rt60

    def apply(x, rate, rng):
        if rate != 16000:
            raise ValueError(f"room needs 16000 Hz audio, not {rate} Hz")
        return _scaled(signal.fftconvolve(x, response)[: len(x)], np.sqrt(np.mean(x**2))), rate

    return apply


def _biquad(kind, hz, db, q, rate):
    """A peaking or shelving section from Bristow-Johnson's Audio EQ Cookbook."""
    g, w = 10 ** (db / 40), 2 * rate * np.tan(np.pi * hz / rate)
    mid = np.sqrt(g) * w / q
    b, a = {
        "peak": ([1, g * w / q, w * w], [1, w / q / g, w * w]),
        "low": ([g, g * mid, (g * w) ** 2], [g, mid, w * w]),
        "high": ([g * g, g * mid, g * w * w], [1, mid, g * w * w]),
    }[kind]
    return np.concatenate(signal.bilinear(b, a, rate))


def microphone(seed):
    """A cheap microphone: two shelves and three peaks of up to 8 dB each, and a low cut."""
    fixed = np.random.default_rng(seed)
    u = fixed.uniform
    bands = [("low", u(150, 400), u(-8, 4), 0.7), ("high", u(2500, 3800), u(-8, 8), 0.7)]
    bands += [("peak", u(hz, 2 * hz), u(-8, 8), u(0.8, 3)) for hz in (350, 850, 1900)]
    cut = u(60, 150)

    def apply(x, rate, rng):
        y = signal.sosfilt([_biquad(*band, rate) for band in bands], x)
        return _scaled(_butter(y, rate, 1, cut, "highpass"), np.sqrt(np.mean(x**2))), rate

    return apply


def _sox(data, source, target):
    command = ["sox", "-D", "-V1", *source.split(), "-", *target.split(), "-"]
    return subprocess.run(command, input=data, stdout=subprocess.PIPE, check=True).stdout


def _codec(x, rate, kind, options="", delay=0):
    """Encode and decode at 8 kHz and -26 dBov, undoing that gain and the codec's delay."""
    x, pcm = soxr.resample(x, rate, 8000), "-t f32 -r 8000 -c 1"
    gain = 1 / max(np.sqrt(np.mean(x**2)) / 0.05, np.max(abs(x)) / 0.95, 1e-12)
    data = np.pad(x * gain, (0, 320)).astype(np.float32).tobytes()
    data = _sox(_sox(data, pcm, f"-t {kind} {options}"), f"-t {kind}", pcm)
    return np.frombuffer(data, np.float32)[delay : delay + len(x)].astype(float) / gain, 8000


def call(seed, snr_db=20):
    """White or low-frequency noise, a 300 to 3400 Hz Butterworth band, GSM 06.10 at 8 kHz."""
    noisy = (white, rumble)[np.random.default_rng([seed, 1]).integers(2)](seed, snr_db)

    def apply(x, rate, rng):
        x = _butter(noisy(x, rate, rng)[0], rate, 4, (300, 3400), "bandpass")
        return _codec(x, rate, "gsm")

    return apply


def mobile(seed):
    """Street noise at 15 to 25 dB, a handset's colouring, AMR-NB (5.9 to 12.2 kbit/s) at 8 kHz."""
    fixed = np.random.default_rng([seed, 2])
    snr_db, corner, mode = fixed.uniform(15, 25), fixed.uniform(300, 900), fixed.choice([2, 4, 7])
    handset = microphone(fixed.integers(2**32))

    def apply(x, rate, rng):
        noise = _butter(rng.standard_normal(len(x)), rate, 1, (50, corner), "bandpass")
        knots = np.arange(0, len(x) + 2 * rate, 2 * rate)  # vehicles come and go
        noise *= np.interp(np.arange(len(x)), knots, rng.uniform(0.4, 1, len(knots)))
        x, _ = handset(_add(x, noise, snr_db), rate, rng)
        return _codec(x, rate, "amr-nb", f"-C {mode}", delay=40)

    return apply


def _harmonics(hz, weights, rate, rng, damping=0):
    """Additive synthesis, below Nyquist, on a pitch track; higher partials die sooner."""
    phase, t = 2 * np.pi * np.cumsum(hz) / rate, np.arange(len(hz)) / rate
    return sum(
        weight * np.exp(-damping * k**0.7 * t) * np.sin(k * phase + rng.uniform(0, 2 * np.pi))
        for k, weight in enumerate(weights[: int(0.48 * rate / hz.max())], 1)
    )


def _place(out, sound, start, rate):
    """Add a sound at `start` seconds, with 5 ms Tukey ramps."""
    part = out[round(start * rate) :][: len(sound)]
    part += (sound * signal.windows.tukey(len(sound), 0.01 * rate / len(sound)))[: len(part)]


def _tones(seconds, rate, events):
    """Sums of sines, from an endless source of (frequencies, seconds on, seconds off)."""
    out, start = np.zeros(round(seconds * rate)), 0
    while start < seconds:
        for hz, on, off in events():
            t = np.arange(round(on * rate)) / rate
            _place(out, np.sin(2 * np.pi * np.outer(hz, t)).mean(axis=0), start, rate)
            start += on + off
    return _scaled(out, 0.05)


def hum(seconds, rate, rng):
    """Mains hum at 50 or 60 Hz with 40 harmonics, the odd ones stronger."""
    k, hz = np.arange(1, 41), rng.choice([50, 60]) + rng.uniform(-0.1, 0.1)
    weights = rng.uniform(0.3, 1, 40) * np.where(k % 2, 1, 0.4) / k ** rng.uniform(0.5, 1.5)
    return _scaled(_harmonics(np.full(round(seconds * rate), hz), weights, rate, rng), 0.05)


def dial_tones(seconds, rate, rng):
    """Ringing and busy tones (ITU-T E.180) and DTMF digits (Q.23), in random order."""

    def events():
        rows, columns = rng.choice([697, 770, 852, 941], 8), rng.choice([1209, 1336, 1477], 8)
        digits = [(hz, *rng.uniform(0.06, 0.2, 2)) for hz in zip(rows, columns, strict=True)]
        ringing = [[((440, 480), 2, 4)], [((400, 450), 0.4, 0.2), ((400, 450), 0.4, 2)]]
        busy = [[((480, 620), 0.5, 0.5)] * 3, [((425,), 0.5, 0.5)] * 3]
        return [digits, digits, *ringing, *busy][rng.integers(6)]

    return _tones(seconds, rate, events)


def beeps(seconds, rate, rng):
    """Runs of one to four sine beeps, as from an alarm or an appliance."""
    u = rng.uniform
    return _tones(
        seconds, rate, lambda: [((u(400, 3400),), u(0.05, 0.5), u(0.05, 0.6))] * rng.integers(1, 5)
    )


def music(seconds, rate, rng):
    """Melody and triads by additive synthesis: plucked, piano, organ, bowed or sung; drums too."""
    kind = rng.choice(["plucked", "piano", "organ", "bowed", "sung"])
    beat, tonic, drums = 60 / rng.uniform(70, 140), 110 * 2 ** rng.uniform(0, 1), rng.random() < 0.5
    scale = [(0, 2, 4, 5, 7, 9, 11), (0, 2, 3, 5, 7, 8, 10)][rng.integers(2)]
    out, k = np.zeros(round(seconds * rate)), np.arange(1, 25)

    def play(kind, degree, start, beats, gain):
        t = np.arange(round(beats * beat * rate)) / rate
        hz = tonic * 2 ** (degree // 7 + scale[degree % 7] / 12)
        vowel = [(730, 1090, 2440), (570, 840, 2410), (270, 2290, 3010)][rng.integers(3)]
        weights, damping, vibrato = {
            "plucked": (np.sin(0.6 * k) / k, 3, 0),
            "piano": (k**-1.5, 1.5, 0),
            "organ": (np.isin(k, (1, 2, 3, 4, 6, 8)) / np.sqrt(k), 0, 0),
            "bowed": (1 / k, 0, 0.012),
            "sung": (sum(1 / np.hypot(1, (k * hz - f) / 60) for f in vowel) / k, 0, 0.03),
        }[kind]
        track = hz * (1 + vibrato * np.sin(2 * np.pi * rng.uniform(5, 6.5) * t))
        note = _scaled(_harmonics(track, weights, rate, rng, damping), gain)
        _place(out, note * signal.windows.tukey(len(t), 0.25 if vibrato else 0), start, rate)

    degree, t = 7, np.arange(round(0.2 * rate)) / rate
    for bar in np.arange(0, seconds, 4 * beat):
        for step in rng.choice([0, 3, 4, 5]) + np.array([0, 2, 4]):
            play("piano" if kind in ("bowed", "sung") else kind, step, bar, 4, 0.3)
        rhythm = rng.permutation(
            [(1, 1, 2), (0.5, 0.5, 1, 2), (0.5, 0.5, 1, 1, 1)][rng.integers(3)]
        )
        for end, beats in zip(np.cumsum(rhythm), rhythm, strict=True):
            degree = np.clip(degree + rng.integers(-2, 3), 3, 13)
            play(kind, degree, bar + (end - beats) * beat, beats, rng.uniform(0.7, 1))
        for i in range(8 if drums else 0):
            noise = rng.standard_normal(len(t))
            kick = 3 * np.sin(2 * np.pi * (55 * t - 2 * np.exp(-40 * t)))
            hat = 0.5 * np.diff(noise, prepend=0) * np.exp(-40 * t)
            hit = (kick, hat, 1.5 * noise, hat)[i % 4]
            _place(out, hit * np.exp(-20 * t), bar + i * beat / 2, rate)
    return _scaled(out, 0.05)

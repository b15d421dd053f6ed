"""Compiled kernels survive a damaged cache and a small stack."""

import subprocess
import sys

import pytest

from polezero_fast.kernels import jit


def doubled(number):
    return 2 * number


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("damage", ["emptied", "cut", "flipped"])
def test_a_damaged_cache_is_compiled_again(tmp_path, monkeypatch, suffix, damage):
    monkeypatch.setattr(jit, "_CACHE_DIRECTORY", str(tmp_path))
    jit.kernel(doubled)(1)
    (path,) = tmp_path.rglob(f"*.{suffix}")
    data, middle = path.read_bytes(), path.stat().st_size // 2
    rest = b"\xff" * 40 + data[middle + 40 :] if damage == "flipped" else b""
    path.write_bytes(b"" if damage == "emptied" else data[:middle] + rest)
    for hits in (0, 1):
        kernel = jit.kernel(doubled)
        assert (kernel(21), len(kernel.stats.cache_hits)) == (42, hits)


def test_the_largest_fits_run_on_a_small_stack():
    script = """
import threading, numpy as np, polezero_fast as pz

def largest():
    rng = np.random.default_rng(0)
    fit = pz.fit_spectra(rng.normal(0, 0.03, (2, 4096)).cumsum(axis=1), 32, 32)
    pulses = np.tile(np.r_[1, np.zeros(199)], 20) + rng.normal(0, 0.01, 4000)
    most = dict(poles=31, zeros=31, effort="high", window_s=0.1, features="nasality,bands")
    tables = [pz.extract(pulses, 24000, ceiling_hz=hz, **most) for hz in (7000, 8000, 9000)]
    most |= dict(features="polezero", roots="plain")
    tables.append(pz.extract(pulses, 24000, ceiling_hz=12000, **most))
    print(np.isfinite(fit.rms_db).all(), [table["fit_rms_db"].null_count for table in tables])

threading.stack_size(2**20)
threading.Thread(target=largest).start()
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert run.stdout.strip() == "True [0, 0, 0, 0]"

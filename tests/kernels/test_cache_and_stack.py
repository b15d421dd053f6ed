"""Compiled kernels survive a damaged cache, a small stack and changes inside Numba."""

import os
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


@pytest.mark.parametrize(
    "renaming",
    [
        "del numba.core.runtime.rtsys",
        "rename(numba.core.caching.Cache, '_load_overload')",
        "rename(numba.core.caching.Cache, '_cache_file')",
        "rename(numba.core.dispatcher.Dispatcher, '_cache')",
        "forget('_nrt')",
    ],
)
def test_kernels_work_when_numba_renames_something_private(tmp_path, renaming):
    script = f"""
import inspect, numba, numba.core.caching, numba.core.cpu, numpy as np

def rename(owner, name):
    "Make Numba's own methods use another name for one of their attributes."
    for cls in owner.__mro__[:-1]:
        for member in vars(cls).values():
            if inspect.isfunction(function := getattr(member, "fget", member)):
                names = [n + "2" * (n == name) for n in function.__code__.co_names]
                function.__code__ = function.__code__.replace(co_names=tuple(names))
        if name in vars(cls):
            setattr(cls, name + "2", vars(cls)[name])
            delattr(cls, name)

def forget(name):
    options = numba.core.cpu.CPUTargetOptions
    (owner,) = (cls for cls in options.__mro__ if name in vars(cls))
    delattr(owner, name)

numba.njit(lambda: 0)()  # Numba itself imports what it needs, under the present names
{renaming}
import polezero_fast as pz
w = np.pi * (np.arange(64) + 0.5) / 64
one_pair = -np.log(abs(1 - np.exp(-1j * w) + 0.8 * np.exp(-2j * w)))
print(pz.fit_spectra([one_pair], zeros=0, poles=2).a.round(3).tolist())
"""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    run = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, env=environment
    )
    assert run.stdout.strip() == "[[1.0, -1.0, 0.8]]", run.stderr
    assert list(tmp_path.rglob("*.nbc"))

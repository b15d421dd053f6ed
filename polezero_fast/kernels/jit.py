"""How kernels are compiled and cached.

Three refinements rest on Numba's private names: some compiler options, a checksum on cached code,
and a quicker way to load it. Each is left out if Numba has renamed what it needs, and the kernels
then work as before, only with a slower start.
"""

from __future__ import annotations

import hashlib
import logging
import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite.binding
import numba
from numba.core import event
from platformdirs import user_cache_path

_njit: Callable[..., Any] = numba.njit  # its stubs lack some options
_config: Any = numba.config


def _where_known(**options: bool) -> dict[str, bool]:
    """Those of these undocumented options that this Numba has."""
    with suppress(ImportError):
        from numba.core.cpu import CPUTargetOptions

        return {name: value for name, value in options.items() if hasattr(CPUTargetOptions, name)}
    return {}


# "contract" allows fused multiply-adds and, unlike full fast-math, keeps NaN checks and the order
# of sums. Kernels allocate nothing, so they need no reference counts.
_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"contract"},
    **_where_known(no_cfunc_wrapper=True, _nrt=False),
}
_INNER_OPTIONS = _OPTIONS | _where_known(no_cpython_wrapper=True)


def _cache_directory() -> str:
    """Named for all kernel sources: Numba alone misses an edit to a callee in another file."""
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    base = _config.CACHE_DIR or user_cache_path("polezero_fast")
    return str(Path(base, hashlib.sha256(sources).hexdigest()[:16]))


def _has_avx512() -> bool:
    """Of the processor that Numba compiles for, which is also part of its cache's key."""
    if _config.CPU_FEATURES is not None:
        return "+avx512f" in _config.CPU_FEATURES
    with suppress(RuntimeError):  # LLVM does not know every processor
        return bool(_config.ENABLE_AVX and llvmlite.binding.get_host_cpu_features().get("avx512f"))
    return False


_CACHE_DIRECTORY = _cache_directory()
HAS_AVX512 = _has_avx512()


class _CheckedFiles:
    """Numba's cache files with a checksum. What is damaged, or cannot be stored, is compiled."""

    def __init__(self, files: Any) -> None:
        self._files, self.flush = files, files.flush

    def load(self, key: Any) -> Any:
        try:
            checksum, pickled = self._files.load(key) or (0, b"")
            if pickled and zlib.crc32(pickled) == checksum:
                # Two processes that save at once can leave the index naming the other's file.
                own_key, data = pickle.loads(pickled)
                return data if own_key == key else None
        except Exception:  # a damaged pickle can raise anything
            with suppress(OSError):
                self.flush()
        return None

    def save(self, key: Any, data: Any) -> None:
        with suppress(Exception):  # a full disk, or an index that is damaged and read-only
            pickled = pickle.dumps((key, data))
            self._files.save(key, (zlib.crc32(pickled), pickled))


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls. It is cached, and releases the GIL."""
    others_directory, _config.CACHE_DIR = _config.CACHE_DIR, _CACHE_DIRECTORY
    try:
        compiled = _njit(nogil=True, cache=True, **_OPTIONS)(function)
    except RuntimeError:  # nowhere is writable: compile in every process
        return _njit(nogil=True, **_OPTIONS)(function)
    finally:
        _config.CACHE_DIR = others_directory
    with suppress(AttributeError):
        compiled._cache._cache_file = _CheckedFiles(compiled._cache._cache_file)
    with suppress(AttributeError, ImportError):
        _load_quickly(compiled._cache)
    return compiled


def _load_quickly(cache: Any) -> None:
    """Numba would first import all that it can compile, and SciPy: half of our start-up."""
    from numba.core.runtime import rtsys

    initialise, load = rtsys.initialize, cache._load_overload

    def load_overload(signature: Any, context: Any) -> Any:
        initialise(context)
        return load(signature, context)

    cache.load_overload = load_overload


def step(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call."""
    return _njit(**_INNER_OPTIONS)(function)


def inline(function: Callable[..., Any]) -> Any:
    """Compile a short formula into each caller."""
    return _njit(forceinline=True, **_INNER_OPTIONS)(function)


class _CompileNotice(event.Listener):
    said = False

    def on_start(self, started: Any) -> None:
        if not self.said and started.data["dispatcher"].__module__.startswith(__package__):
            self.said = True
            logging.getLogger(__name__).warning(
                "Compiling polezero_fast for this processor. Later runs load the result."
            )

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())

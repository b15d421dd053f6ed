"""How kernels are compiled and cached."""

from __future__ import annotations

import hashlib
import logging
import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, event, serialize
from numba.core.codegen import get_host_cpu_features
from numba.core.runtime import rtsys
from platformdirs import user_cache_path

# Kernels allocate nothing, so they need no reference counts. "contract" allows fused
# multiply-adds and, unlike full fast-math, keeps NaN checks and the order of sums.
_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"contract"},
    "no_cfunc_wrapper": True,
    "_nrt": False,
}
_njit: Callable[..., Any] = numba.njit  # its stubs lack these options


def _cache_directory() -> str:
    """Named for all kernel sources: Numba alone misses an edit to a callee in another file."""
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    base = numba.config.CACHE_DIR or user_cache_path("polezero_fast")  # type: ignore[attr-defined]
    return str(Path(base, hashlib.sha256(sources).hexdigest()[:16]))


_CACHE_DIRECTORY = _cache_directory()
# Of the processor that Numba compiles for, which is also part of its cache's key.
_FEATURES = numba.config.CPU_FEATURES  # type: ignore[attr-defined]
HAS_AVX512 = "+avx512f" in (get_host_cpu_features() if _FEATURES is None else _FEATURES)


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
        pickled = serialize.dumps((key, data))
        with suppress(Exception):  # a full disk, or an index that is damaged and read-only
            self._files.save(key, (zlib.crc32(pickled), pickled))


class _Cache(caching.FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file: Any = _CheckedFiles(self._cache_file)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Numba would first import all that it can compile, and SciPy: half of our start-up."""
        rtsys.initialize(target_context)
        return self._load_overload(sig, target_context)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls. It is cached, and releases the GIL."""
    compiled = _njit(nogil=True, **_OPTIONS)(function)
    config: Any = numba.config
    others_directory, config.CACHE_DIR = config.CACHE_DIR, _CACHE_DIRECTORY
    with suppress(RuntimeError):  # nowhere is writable: compile in every process
        compiled._cache = _Cache(function)
    config.CACHE_DIR = others_directory
    return compiled


def step(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call."""
    return _njit(no_cpython_wrapper=True, **_OPTIONS)(function)


def inline(function: Callable[..., Any]) -> Any:
    """Compile a short formula into each caller."""
    return _njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function)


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

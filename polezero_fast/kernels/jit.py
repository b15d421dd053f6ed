"""How kernels are compiled and cached."""

from __future__ import annotations

import hashlib
import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core import event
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


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls. It is cached, and releases the GIL."""
    compiled = _njit(nogil=True, **_OPTIONS)(function)
    config: Any = numba.config
    others_directory, config.CACHE_DIR = config.CACHE_DIR, _CACHE_DIRECTORY
    with suppress(RuntimeError):  # nowhere is writable: compile in every process
        compiled.enable_caching()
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

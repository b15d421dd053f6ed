"""Running tasks on this machine or on a Dask cluster, with a progress bar."""

from __future__ import annotations

import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import contextmanager, nullcontext
from functools import partial
from importlib import import_module
from typing import Any, TypeVar

from polezero_fast import __version__
from polezero_fast.errors import PolezeroError

Result = TypeVar("Result")

# Threads start at once and the kernels release the GIL, but past a few they queue for it.
_MOST_THREADS = 4


def run_all(
    function: Callable[..., Result],
    calls: Sequence[tuple[Any, ...]],
    jobs: int | None = None,
    scheduler: str | None = None,
    *,
    holds_gil: bool = False,
    shares_memory: bool = False,
) -> Iterator[Result]:
    """Make the calls in parallel, and give their results in order, as soon as they are ready.

    Args:
        function, calls: What to call, and the arguments of each call.
        jobs: Workers on this machine. By default, one for each core.
        scheduler: The address of a Dask cluster to use in their place.
        holds_gil: Use processes, because threads would have to take turns.
        shares_memory: Use threads, because the calls cannot be sent to another process.
    """
    if jobs is not None and jobs < 1 and jobs != -1:
        raise PolezeroError(f"jobs cannot be {jobs}. Give a number of workers from 1.")
    if scheduler is not None:
        return _on_dask(function, calls, scheduler)
    if jobs == 1 or len(calls) < 2:
        return (function(*call) for call in calls)
    workers = min(_workers(jobs), len(calls))
    if shares_memory:
        workers = min(workers, _MOST_THREADS)
    return _on_this_machine(function, calls, workers, holds_gil or workers > _MOST_THREADS)


def uses_processes(jobs: int | None) -> bool:
    """Whether so many workers are processes, among which work that holds the GIL can be shared."""
    return _workers(jobs) > _MOST_THREADS


def with_progress(
    results: Iterable[Result], amounts: Sequence[float], title: str, show: bool
) -> Iterator[Result]:
    """Pass results on, and advance a progress bar by the amount of work behind each."""
    with progress_bar(title, sum(amounts), show) as advance:
        for result, amount in zip(results, amounts, strict=True):
            advance(amount)
            yield result


@contextmanager
def progress_bar(title: str, total: float, show: bool) -> Iterator[Callable[[float], None]]:
    """A function that advances a bar on a terminal, or prints each tenth into a log."""
    if not show or not total:
        yield lambda amount: None
    elif sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True)) as progress:
            bar = progress.add_task(title, total=total)
            yield lambda amount: progress.advance(bar, amount)
    else:
        done = 0.0

        def advance(amount: float) -> None:
            nonlocal done
            before, done = done, done + amount
            if int(10.001 * done / total) > int(10.001 * before / total):
                print(f"{title}: {done / total:.0%}", file=sys.stderr)

        yield advance


def _workers(jobs: int | None) -> int:
    from joblib import cpu_count

    return cpu_count() if jobs is None or jobs == -1 else jobs


def _on_this_machine(
    function: Callable[..., Result], calls: Sequence[tuple[Any, ...]], workers: int, processes: bool
) -> Iterator[Result]:
    from joblib import Parallel, delayed

    parallel = Parallel(
        workers,
        backend="loky" if processes else "threading",
        batch_size=1,
        return_as="generator",
        initializer=_serve,
    )
    try:
        with _deaf_to_ctrl_c() if processes else nullcontext():
            results = parallel(delayed(function)(*call) for call in calls)
        yield from results
    except BrokenExecutor as error:
        raise PolezeroError(
            "A worker was killed, most likely for lack of memory. "
            "Run the command again with fewer --jobs."
        ) from error


@contextmanager
def _deaf_to_ctrl_c() -> Iterator[None]:
    """Processes that start meanwhile inherit this, and so print no traceback while they import."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


def _serve() -> None:
    """Start a worker process. It leaves Ctrl-C to its parent, and ends when that does."""
    parent = os.getppid()

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _on_dask(
    function: Callable[..., Result], calls: Sequence[tuple[Any, ...]], address: str
) -> Iterator[Result]:
    try:
        from distributed import Client, KilledWorker, comm
    except ImportError as error:
        raise PolezeroError("--scheduler needs Dask. Install the extra `dask`.") from error
    try:
        comm.get_address_host_port(address)  # the client would hang on a malformed one
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise PolezeroError(
            f"No Dask scheduler answers at {address}. Check the address."
        ) from error
    with client:
        # Bound into a partial, so that Dask does not search the arguments for tasks of its own.
        try:
            _check_release(client, address)
            futures = [client.submit(partial(function, *call), pure=False) for call in calls]
            futures.reverse()
            while futures:  # the cluster frees a result once its future is gone
                yield futures.pop().result()
        except KilledWorker as error:
            raise PolezeroError(
                "Dask's workers keep dying. See their logs, then resume."
            ) from error
        except Exception as error:
            # Dask's releases differ in what they raise once the client has lost its connection.
            if client.status == "running" and not isinstance(error, CancelledError):
                raise
            _close_quietly(client)
            raise PolezeroError(
                f"The Dask scheduler at {address} was lost. "
                "Start it again, and run the same command to resume."
            ) from error


def _check_release(client: Any, address: str) -> None:
    """Another release would measure otherwise. A lambda travels as code, so any worker runs it."""
    releases = client.run(lambda: import_module("polezero_fast").__version__, on_error="return")
    if any(release != __version__ for release in releases.values()):
        raise PolezeroError(
            f"Some workers of {address} lack polezero_fast {__version__}. Install it on all."
        )


def _close_quietly(client: Any) -> None:
    """A client that is closed while it tries to reconnect logs a traceback."""
    logger = logging.getLogger("distributed.client")
    was_disabled, logger.disabled = logger.disabled, True
    try:
        client.close()
    finally:
        logger.disabled = was_disabled

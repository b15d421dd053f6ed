"""Room for the kernels' buffers, which lie on the stack and grow with the number of frequencies."""

from __future__ import annotations

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

# Up to this many frequencies, every kernel fits in the 1 MB that some threads have.
USUAL_POINTS = 128
_LARGE_STACK = 32 * 2**20
_SIZING = threading.Lock()  # the size of new threads' stacks is one setting for the process

Result = TypeVar("Result")


def with_room_for(points: int, call: Callable[[], Result]) -> Result:
    """Make the call: in a thread with a large stack, if its kernels work on so many frequencies."""
    if points <= USUAL_POINTS:
        return call()
    outcome: Future[Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except BaseException as error:
            outcome.set_exception(error)

    with _SIZING:  # not an executor, which refuses work once the main thread has ended
        usual = threading.stack_size(_LARGE_STACK)
        threading.Thread(target=run).start()
        threading.stack_size(usual)
    return outcome.result()

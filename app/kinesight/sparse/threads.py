"""The threads that share the engine's kernels, which all release the GIL."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache

from kinesight_drivers.cores import usable_cores

_MIN_SHARED_NS = 300_000  # below this, waking a thread costs more than it saves
_threads = usable_cores()


def set_threads(count: int | None) -> int:
    """Use `count` threads from now on, or every core for None. Returns the previous count."""
    global _threads
    if count is not None and count < 1:
        raise ValueError(f"the number of threads must be at least 1, not {count}")
    previous, _threads = _threads, count or usable_cores()
    return previous


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(thread_name_prefix="sparse")


os.register_at_fork(after_in_child=_pool.cache_clear)  # a child inherits no threads


def share(work: Callable[[int, int], None], count: int, cost_ns: float) -> None:
    """Cover `range(count)` with calls of `work(start, stop)`. `cost_ns` is a guess at the total."""
    if _threads == 1 or count < 2 or cost_ns < _MIN_SHARED_NS:
        work(0, count)
        return
    # Make more pieces than threads, so that a delayed thread does not delay the result.
    pieces = min(count, 4 * _threads)
    remaining = iter(range(pieces))

    def drain() -> None:
        for piece in remaining:
            work(piece * count // pieces, (piece + 1) * count // pieces)

    helpers = [_pool().submit(drain) for _ in range(min(_threads, pieces) - 1)]
    try:
        drain()
    finally:
        started = [helper for helper in helpers if not helper.cancel()]
        wait(started)
    for helper in started:
        helper.result()

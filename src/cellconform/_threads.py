"""Work on several cores: our own threads take blocks of rows, and BLAS stays on one."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from operator import length_hint
from threading import Lock, current_thread
from typing import Any

from threadpoolctl import threadpool_limits

Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]  # like `map`

MOST_THREADS = 4  # each holds a chunk, and memory bandwidth gives out before more would help
_WORKER = "cellconform"
_blas_lock, _blas_limit, _blas_users = Lock(), ExitStack(), 0


def in_threads(function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
    """Map in order, never more than a few items ahead of the consumer."""
    n_threads = min(_free_cores(), length_hint(items, MOST_THREADS))
    if n_threads <= 1:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(n_threads, _WORKER) as pool:
        running: deque[Future] = deque()
        for item in items:
            running.append(pool.submit(function, item))
            if len(running) > n_threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def side_by_side(main: Callable[[], Any], *others: Callable[[], Any]) -> list[Any]:
    """The results of some functions that do not depend on each other. Only `main` may start more threads."""
    if _free_cores() == 1:
        return [job() for job in (main, *others)]
    with ThreadPoolExecutor(len(others), _WORKER) as pool:
        running = [pool.submit(job) for job in others]
        return [main(), *(job.result() for job in running)]


def _free_cores() -> int:
    if current_thread().name.startswith(_WORKER):  # its fellows have the other cores
        return 1
    return min(os.process_cpu_count() or 1, MOST_THREADS)


def even_slices(n_rows: int, n_slices: int) -> list[slice]:
    """Consecutive slices of nearly equal size."""
    return [slice(n_rows * i // n_slices, n_rows * (i + 1) // n_slices) for i in range(n_slices)]


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS on one thread.

    numpy and scipy each bring a pool of spinning threads. On small products they gain little, and on a busy machine
    they slow a fit many times over. The limit is process-wide, so of overlapping calls the last to end lifts it.
    """
    global _blas_users
    with _blas_lock:
        if not _blas_users:
            _blas_limit.enter_context(threadpool_limits(1, "blas"))
        _blas_users += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_users -= 1
            if not _blas_users:
                _blas_limit.close()

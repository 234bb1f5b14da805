"""One pool of threads for subtrees and row blocks alike.

BLAS is held to one thread and work is cut into pieces that do not depend on the number of jobs.
So cores are never oversubscribed, and every sum is taken in the same order for any `--jobs`.
"""

import importlib
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import copy_context
from functools import partial
from itertools import islice
from typing import Any, TypeVar

from cellsift.core.errors import InputError
from cellsift.core.heap import keep_freed_blocks
from cellsift.core.lazy import lazy_import

loky = lazy_import("loky")
threadpoolctl = lazy_import("threadpoolctl")

Item = TypeVar("Item")
Value = TypeVar("Value")

_WORTH_SENDING = 16
"""Fewer row blocks than this are quicker here than on a cluster."""


class Cluster(Executor):
    """Other machines."""

    def once(self, value: Any) -> Any:
        """A stand-in to give to many tasks, so that `value` travels to each worker only once."""
        return value


class Pool(ThreadPoolExecutor):
    def __init__(self, jobs: int) -> None:
        super().__init__(jobs, "cellsift", initializer=self._enrol)
        self.jobs = jobs
        self.stopping = False
        self.remote: Cluster | None = None
        """Where row blocks go, if to a cluster."""

    def _enrol(self) -> None:
        _thread.pool = self
        _thread.is_worker = True


class _Thread(threading.local):
    pool: Pool | None = None
    is_worker = False


_thread = _Thread()


class _SharedLimit:
    """OpenBLAS has one limit for the whole process, so overlapping runs hold it together.

    threadpoolctl lets only the thread that set it lift it, so a thread of its own does both.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._lifting = ExitStack()

    @contextmanager
    def held(self, libraries: Any) -> Iterator[None]:
        with self._lock:
            if not self._holders:
                keeper = self._lifting.enter_context(ThreadPoolExecutor(1, "cellsift-blas"))
                limit = keeper.submit(libraries.limit, limits=1).result()
                self._lifting.callback(
                    lambda: keeper.submit(limit.restore_original_limits).result()
                )
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._lifting.close()


_shared_limit = _SharedLimit()


@contextmanager
def _one_blas_thread() -> Iterator[None]:
    importlib.import_module("scipy.linalg")  # the limit reaches only a BLAS that is loaded
    libraries = threadpoolctl.ThreadpoolController()
    # OpenMP, and a BLAS that is built on it, have a limit for each thread.
    with _shared_limit.held(libraries), libraries.limit(limits=1):
        yield


def available_cores() -> int:
    """The cores that this process may use, within its affinity and its container's quota."""
    return int(loky.cpu_count())


@contextmanager
def workers(jobs: int | None = None) -> Iterator[Pool]:
    """Let `parallel_map` use `jobs` threads (all cores by default) inside the block."""
    if jobs is not None and jobs < 1:
        raise InputError("the number of jobs must be 1 or more.")
    keep_freed_blocks()
    outer = _thread.pool
    pool = Pool(jobs or available_cores())
    with _one_blas_thread():
        _thread.pool = pool
        try:
            yield pool
        finally:
            _thread.pool = outer
            pool.stopping = True
            pool.shutdown(cancel_futures=True)


def stop_if_cancelled() -> None:
    """End this worker's task if the run has failed or was interrupted."""
    if _thread.pool is not None and _thread.pool.stopping:
        raise CancelledError


def parallel_map(function: Callable[[Item], Value], items: Iterable[Item]) -> Iterator[Value]:
    """Like `map`, on the run's idle threads. Outside a run it is plain `map`.

    Only a few results are held at a time. Threads gain only where the work releases the GIL, as
    NumPy's does. Cut the work into pieces that do not depend on the number of jobs, and neither
    will the result.

    Args:
        function: Called once for each item, perhaps from several threads at once. It sees the
            caller's context variables.
        items: The arguments.

    Yields:
        The function's results, in the order of the items.

    Example:
        >>> values = np.arange(10)
        >>> list(cellsift.parallel_map(lambda rows: int(values[rows].sum()), cellsift.spans(10, 4)))
        [6, 22, 17]
    """
    pool = _thread.pool
    remaining = iter(items)
    if pool is None:
        yield from map(function, remaining)
        return
    window: deque[tuple[list[Callable[[], Value]], Future[Value]]] = deque()
    try:
        while True:
            stop_if_cancelled()
            for item in islice(remaining, 2 * pool.jobs - len(window)):
                # A cancelled task stays in the pool's queue, so its arrays go in a box that can be emptied.
                box: list[Callable[[], Value]] = [partial(copy_context().run, function, item)]
                window.append((box, pool.submit(_run_boxed, box)))
            if not window:
                return
            if _thread.is_worker:
                _work_while_waiting(window)
            yield window.popleft()[1].result()
    finally:
        for box, future in window:
            if future.cancel():
                box.clear()


def spread_map(function: Callable[[Item], Value], items: Sequence[Item]) -> Iterator[Value]:
    """`parallel_map`, or in batches on the cluster if the run has one and there are many items."""
    remote = None if _thread.is_worker or _thread.pool is None else _thread.pool.remote
    if remote is None or len(items) < _WORTH_SENDING:
        return parallel_map(function, items)
    batches = spans(len(items), max(_WORTH_SENDING // 2, len(items) // 64))
    return _map_on(remote, function, [items[batch] for batch in batches])


def _map_on(
    cluster: Cluster, function: Callable[[Item], Value], batches: list[Sequence[Item]]
) -> Iterator[Value]:
    sent = cluster.once(function)
    futures = deque(cluster.submit(on_a_worker, _map_now, sent, batch) for batch in batches)
    while futures:
        yield from futures.popleft().result()


def on_a_worker(function: Callable[..., Value], *arguments: Any) -> Value:
    """Call `function` with BLAS held to one thread, as it is locally, so that results are the same."""
    if _thread.pool is not None:
        return function(*arguments)
    with _one_blas_thread():
        return function(*arguments)


def _map_now(function: Callable[[Item], Value], items: Sequence[Item]) -> list[Value]:
    return list(map(function, items))


def _run_boxed(box: list[Callable[[], Value]]) -> Value:
    return box.pop()()


def _work_while_waiting(window: deque[tuple[list[Callable[[], Value]], Future[Value]]]) -> None:
    """Take back queued items until the first is done: workers that only waited would deadlock."""
    for position in range(len(window)):
        if window[0][1].done():
            return
        box, future = window[position]
        if future.cancel():
            finished: Future[Value] = Future()
            finished.set_result(_run_boxed(box))
            window[position] = box, finished


def spans(length: int, step: int) -> list[slice]:
    """Cut a range into consecutive slices, to work on it piece by piece.

    Args:
        length: The number of items.
        step: The most items in a slice.

    Returns:
        Slices that cover `range(length)`.

    Example:
        >>> cellsift.spans(5, 3)
        [slice(0, 3, None), slice(3, 5, None)]
    """
    step = max(1, step)
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]

"""Work on a Dask cluster, through the same `concurrent.futures` interface as local threads."""

import importlib.util
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import cloudpickle

from cellsift.core.errors import InputError
from cellsift.core.lazy import lazy_import
from cellsift.core.parallel import Cluster

distributed = lazy_import("distributed")


class _DaskCluster(Cluster):
    def __init__(self, client: Any) -> None:
        self._client, self._executor = client, client.get_executor(pure=False)

    def submit(self, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
        return self._executor.submit(function, *arguments, **keywords)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._executor.shutdown(wait)

    def once(self, value: Any) -> Any:
        """As a task's result, which Dask can make again if a worker dies, unlike scattered data."""
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(cloudpickle.loads, cloudpickle.dumps(value), pure=False)


@contextmanager
def dask_executor(scheduler: Any) -> Iterator[Cluster | None]:
    """`scheduler` is an address, a client, or None to work locally."""
    if scheduler is None:
        yield None
        return
    with ExitStack() as stack:
        client = (
            stack.enter_context(_connected(scheduler)) if isinstance(scheduler, str) else scheduler
        )
        executor = _DaskCluster(client)
        stack.callback(executor.shutdown, wait=False)  # cancels what is left after a failure
        yield executor


def _connected(address: str) -> Any:
    if importlib.util.find_spec("distributed") is None:
        raise InputError(
            '--scheduler needs Dask. In cellsift\'s folder, run: pip install ".[dask]"'
        )
    try:
        return distributed.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address}: {error}") from error

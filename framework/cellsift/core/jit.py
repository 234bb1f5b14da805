"""Loops compiled by numba on their first call, and where the compiled code is kept."""

import os
import stat
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial, update_wrapper
from pathlib import Path
from typing import Any, TypeVar, cast, overload

from cellsift.core.lazy import lazy_import

numba = lazy_import("numba")
platformdirs = lazy_import("platformdirs")

Function = TypeVar("Function", bound=Callable[..., object])

_NUMBA_SETTINGS = threading.Lock()


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(*, reorder_sums: bool) -> Callable[[Function], Function]: ...
def kernel(
    function: Function | None = None, /, *, reorder_sums: bool = False
) -> Function | Callable[[Function], Function]:
    """Compile a function of arrays and numbers with numba, when it is first called.

    Until then numba is not imported. A kernel releases the GIL, divides by zero as NumPy does,
    and may call other kernels.

    The compiled code is kept for later runs in the first of `NUMBA_CACHE_DIR`, the module's
    `__pycache__` and the user's cache folder that this user can write to and no other can. On
    Windows, only the last is used. If there is none, each process compiles anew.

    Args:
        function: A function that numba's nopython mode accepts.
        reorder_sums: Let sums be regrouped, so that they can use vector instructions. The last
            digits may then differ between processors.

    Returns:
        A function with the same arguments and result.

    Example:
        >>> @cellsift.kernel
        ... def count_above(values, limit):
        ...     count = 0
        ...     for value in values:
        ...         count += value > limit
        ...     return count
        >>> count_above(np.arange(5), 2)
        2
    """
    if function is None:
        return cast(Callable[[Function], Function], partial(_Kernel, reorder_sums=reorder_sums))
    return cast(Function, _Kernel(function, reorder_sums))


class _Kernel:
    def __init__(self, function: Callable[..., object], reorder_sums: bool) -> None:
        update_wrapper(self, function)
        self._function = function
        self._reorder_sums = reorder_sums
        self._compiled: Any = None

    def __call__(self, *arguments: object, **keywords: object) -> object:
        return (self._compiled or self._dispatcher())(*arguments, **keywords)

    @property
    def _numba_type_(self) -> object:
        """What numba asks for when one kernel calls another."""
        return numba.typeof(self._dispatcher())

    def __reduce__(self) -> str | tuple[object, ...]:
        """By name if a worker can import it, so that the worker compiles it only once."""
        name = self._function.__qualname__
        if self._function.__module__ != "__main__" and "<locals>" not in name:
            return name
        return _Kernel, (self._function, self._reorder_sums)

    def _dispatcher(self) -> Any:
        with _NUMBA_SETTINGS:
            if self._compiled is None:
                self._compiled = _jit(self._function, self._reorder_sums)
        return self._compiled


def _jit(function: Callable[..., object], reorder_sums: bool) -> object:
    fastmath = {"reassoc", "contract"} if reorder_sums else False
    options = {"nogil": True, "error_model": "numpy", "fastmath": fastmath}
    decorate = partial(numba.njit, function, no_cfunc_wrapper=True, **options)  # less to compile
    folder = _cache_folder(Path(function.__code__.co_filename))
    if folder is None:
        return decorate()
    # numba takes the folder from a setting of the whole process, at the moment of decorating.
    setting = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(folder)
    try:
        return decorate(cache=True)
    finally:
        numba.config.CACHE_DIR = setting


def _cache_folder(source: Path) -> Path | None:
    """Loading numba's cache runs whatever is in it, so the folder must be this user's alone."""
    if not source.is_file():  # typed at a prompt or in a notebook
        return None
    name = "cellsift-kernels"
    parents = []
    if sys.platform != "win32":
        parents = [numba.config.CACHE_DIR, source.parent / "__pycache__"]
        name += f"-{os.getuid()}"
    with suppress(RuntimeError):  # the user has no home
        parents.append(platformdirs.user_cache_dir())
    for parent in map(Path, parents):
        if not parent.is_absolute():  # an empty setting, or a `~` that could not be expanded
            continue
        try:
            (parent / name).mkdir(0o700, parents=True, exist_ok=True)
        except OSError:
            continue
        folder = (parent / name).resolve()
        if os.access(folder, os.W_OK) and _is_private(folder):
            return folder
    return None


def _is_private(folder: Path) -> bool:
    """Whether, from the root down, a folder shuts others out before any lets them make changes."""
    if sys.platform == "win32":  # a user's cache folder is private there
        return True
    for step in (*reversed(folder.parents), folder):
        status = step.stat()
        if status.st_uid not in (0, os.getuid()):
            return False
        if not status.st_mode & (stat.S_IRWXG | stat.S_IRWXO):
            return True
        others_write = status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
        if others_write and not status.st_mode & stat.S_ISVTX:  # in /tmp, none can move our files
            return False
    return False

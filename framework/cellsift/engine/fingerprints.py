"""Hashes of the code that a stage runs, for the keys of the cache."""

import inspect
import sys
import uuid
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from cellsift.core import IMPORTED_AT
from cellsift.core.digests import digest, files_digest, versions

_class_tokens: WeakKeyDictionary[type, str] = WeakKeyDictionary()


def code_digest(stage_class: type) -> str | None:
    """A hash of the files of a class's top-level package, and of the versions of what it depends on.

    Files that changed while this process ran may differ from the code that it has loaded. Their
    hash then holds only in this process, and until a module of the package is loaded again.
    Code without a file has none.
    """
    if "<locals>" in stage_class.__qualname__:
        return None
    package = stage_class.__module__.partition(".")[0]
    loads = _loads_of(package)
    found = _package_digest(package, loads)
    if found is None:
        return None
    files, were_edited = found
    if not were_edited:
        return files
    return digest(files, loads, _class_tokens.setdefault(stage_class, uuid.uuid4().hex))


def look_at_files_again() -> None:
    """Each run does, since a package's data files can change without a reload."""
    _package_digest.cache_clear()
    _loads_of.cache_clear()


@cache
def _loads_of(package: str) -> tuple[str, ...]:
    """A token for each loading of the package's modules. A reload gives a module a new spec."""
    names = sorted(name for name in list(sys.modules) if name.partition(".")[0] == package)
    specs: list[Any] = [getattr(sys.modules.get(name), "__spec__", None) for name in names]
    for spec in specs:
        if spec and not hasattr(spec, "cellsift_token"):
            spec.cellsift_token = uuid.uuid4().hex
    return tuple(spec.cellsift_token for spec in specs if spec)


@cache
def _package_digest(package: str, loads: tuple[str, ...]) -> tuple[str, bool] | None:
    """The hash, and whether any file is younger than this process. `loads` only keys the memo."""
    try:
        source = Path(inspect.getfile(sys.modules[package]))
    except (KeyError, TypeError):
        return None
    if not source.is_file() or "ipykernel" in source.stem:
        return None
    root = source.parent if source.stem == "__init__" else source
    found = digest(files_digest(root), versions(_distribution_of(package)), sys.version)
    paths = [source, *root.rglob("*")]
    times = (path.stat() for path in paths if "__pycache__" not in path.parts and path.is_file())
    return found, any(max(each.st_mtime, each.st_ctime) > IMPORTED_AT for each in times)


@cache
def _distribution_of(package: str) -> str:
    for point in metadata.entry_points(group="cellsift"):
        if point.dist and point.module.partition(".")[0] == package:
            return point.dist.name
    return "cellsift"

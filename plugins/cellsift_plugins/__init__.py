"""The built-in stages: one folder per kind, one file per stage."""

import importlib
import pkgutil
from collections.abc import Iterator
from typing import Any

from cellsift import Stage, hookimpl


@hookimpl
def cellsift_stages() -> list[type[Stage[Any]]]:
    return [stage for module in _stage_modules() for stage in _stages_in(module)]


def _stage_modules() -> Iterator[str]:
    for kind in pkgutil.iter_modules(__path__, f"{__name__}."):
        if kind.name != f"{__name__}.numerics":
            folder = importlib.import_module(kind.name).__path__
            yield from (module.name for module in pkgutil.iter_modules(folder, f"{kind.name}."))


def _stages_in(module: str) -> Iterator[type[Stage[Any]]]:
    for member in vars(importlib.import_module(module)).values():
        is_stage = isinstance(member, type) and issubclass(member, Stage)
        if is_stage and member.__module__ == module and "name" in vars(member):
            yield member

"""The built-in stages: one folder per kind, one file per stage, and `_helpers` beside them."""

import importlib
import pkgutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cellsift import Stage, hookimpl


@hookimpl
def cellsift_stages() -> list[type[Stage[Any]]]:
    return [
        stage
        for kind in _public_modules(__name__)
        for module in _public_modules(kind)
        for stage in _stages_in(module)
    ]


@hookimpl
def cellsift_phrases() -> list[Path]:
    return sorted(Path(__file__).with_name("_phrases").glob("*.yaml"))


def _public_modules(package: str) -> Iterator[str]:
    for module in pkgutil.iter_modules(importlib.import_module(package).__path__):
        if not module.name.startswith("_"):
            yield f"{package}.{module.name}"


def _stages_in(module: str) -> Iterator[type[Stage[Any]]]:
    for member in vars(importlib.import_module(module)).values():
        is_stage = isinstance(member, type) and issubclass(member, Stage)
        if is_stage and member.__module__ == module and "name" in vars(member):
            yield member

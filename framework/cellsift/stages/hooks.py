"""The pluggy hooks: three that register, and those that observe a command that runs stages.

What they are handed is defined in higher layers, so the docstrings give those types.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pluggy

hookimpl = pluggy.HookimplMarker("cellsift")
"""Marks a plugin's function, or an observer's method, as answering the hook of its name."""

hookspec = pluggy.HookspecMarker("cellsift")


@hookspec
def cellsift_stages() -> Iterable[type]:
    """Offer stages, at start-up.

    Returns:
        Stage classes. A stage of a new kind brings its kind with it.
    """
    return ()


@hookspec
def cellsift_recipes() -> Iterable[Path]:
    """Offer recipes of clustering or of analyses, at start-up.

    Returns:
        YAML files. Each is known by its file's name, without the suffix.
    """
    return ()


@hookspec
def cellsift_phrases() -> Iterable[Path]:
    """Offer the words in which the report speaks of stages, their evidence and their tables.

    Returns:
        YAML files, in the form that docs/plugins.md describes. A later plugin's phrase wins.
    """
    return ()


@hookspec
def cellsift_run_started(recipe: Any, cells: Any) -> None:
    """The input is read and checked, and the first step is about to run.

    Args:
        recipe: What will run. It has a `name`, and `describe()` spells it out.
        cells: The input, with `counts` and `metadata`. Where a command needs no matrix, `counts`
            has its shape and genes, but no values.
    """


@hookspec
def cellsift_run_finished(result: Any) -> None:
    """Every step has run.

    Args:
        result: The `Result` that the command made or, if it makes none, the one that it examined.
    """


@hookspec
def cellsift_run_failed(error: BaseException) -> None:
    """The command is ending early.

    Args:
        error: Why.
    """


@hookspec
def cellsift_step_started(step: str, stage: str) -> None:
    """A top-level step is starting. Steps inside `recurse` are reported with their node.

    Args:
        step: The step's id.
        stage: The stage's name.
    """


@hookspec
def cellsift_step_finished(record: Any) -> None:
    """A top-level step has run, or was answered from the cache.

    Args:
        record: Its `step`, `stage`, `seconds`, `peak_mb`, `cached`, `notices` and `diagnostics`.
    """


@hookspec
def cellsift_node_started(node: str, cells: int) -> None:
    """A node of `recurse` is queued for splitting.

    Args:
        node: Its id.
        cells: How many cells it has.
    """


@hookspec
def cellsift_node_finished(node: str, children: int, records: list[Any]) -> None:
    """A node of `recurse` is done.

    Args:
        node: Its id.
        children: How many clusters it was split into; 0 means that it is a leaf.
        records: Those of its steps, as for `cellsift_step_finished`.
    """

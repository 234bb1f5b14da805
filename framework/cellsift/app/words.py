"""From groups on the screen to the words that stand for them in a file of edits."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from cellsift.core.errors import InputError
from cellsift.page.overview import Overview

Action = Literal["rename", "merge", "split", "drop"]


def words_for(groups: list[int], shown: Overview, parent: Overview) -> list[str]:
    """`groups` are of `shown`, which is `parent` after the edits so far."""
    if not groups or not all(0 <= group < len(shown.groups) for group in groups):
        raise InputError("select a cluster first.")
    parts = (part for group in groups for part in _named_parts(group, shown))
    return [_word(part, shown, parent) for part in dict.fromkeys(parts)]


def check_outcome(
    action: Action, groups: list[int], name: str, before: Overview, after: Overview
) -> None:
    """A part of a merged cluster may have no word of its own, so that `curate` took other cells."""
    chosen = np.any([before.groups.cells(group) for group in groups], axis=0)
    old, new = before.result.cluster_codes, after.result.cluster_codes
    match action:
        case "drop":
            hit = [(old >= 0) & (new < 0)]
        case "merge":
            hit = [new == new[chosen.argmax()]]
        case "rename":
            named = enumerate(after.contents["groups"])
            hit = [after.groups.cells(group) for group, each in named if each["name"] == name]
        case "split":  # only whole clusters are split, and each has a word
            return
    if not any(np.array_equal(cells, chosen) for cells in hit):
        raise InputError(
            "after the edits so far, this part of a cluster has no id of its own. "
            "Save them, and make this edit in the new run."
        )


def _named_parts(group: int, shown: Overview) -> list[int]:
    """The group, if a named cut has it, or else the largest such groups that make it up."""
    if any(group in cut["groups"] for cut in shown.contents["cuts"]):
        return [group]
    if not (sides := shown.groups.sides(group)):
        raise InputError(
            "this is finer than the run's states. Save this cut as a run, and edit that."
        )
    return [part for side in sides for part in _named_parts(side, shown)]


def _word(group: int, shown: Overview, parent: Overview) -> str:
    """The parent's id for just these cells, or else their node, which follows the edits."""
    cells = shown.groups.cells(group)
    remaining = shown.groups.leaf_of_cell >= 0
    old_leaves = set(np.unique(parent.groups.leaf_of_cell[cells]).tolist())
    for word, old in _ids(parent):
        holds_them = old_leaves.issubset(parent.groups.leaves[old])
        if holds_them and np.array_equal(parent.groups.cells(old) & remaining, cells):
            return word
    nodes = [node for node, each in shown.groups.at_node.items() if each == group]
    return next((node for node in nodes if node in set(shown.result.clusters["leaf"])), nodes[0])


def _ids(run: Overview) -> Iterator[tuple[str, int]]:
    """With their groups, the clusters' first. `curate` would take one that is also a name as that."""
    described = run.contents["groups"]
    names = {name for each in described for name in (each["name"], each["type"].get("cell_type"))}
    for cut in sorted(run.contents["cuts"], key=lambda cut: not cut["own"]):
        for group, own_id in cut["ids"].items():
            if (word := f"c{own_id}" if cut["own"] else own_id) not in names:
                yield word, group

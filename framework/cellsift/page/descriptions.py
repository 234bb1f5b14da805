"""What the page says of each group: its name and why, its markers, and why its sides are apart."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from cellsift.core.arrays import Table, Texts
from cellsift.page.cuts import group_colours
from cellsift.page.groups import Groups
from cellsift.page.leaf_sums import LeafSums
from cellsift.page.packing import Json
from cellsift.page.phrases import phrases, sentences_on
from cellsift.page.splits import Splits
from cellsift.page.telling_genes import TellingGenes
from cellsift.results.levels import given_names_of
from cellsift.results.result import Result

_OF_ITS_TYPE = (
    "cell_type", "cell_type_id", "type_confidence", "type_genes", "type_against", "type_second",
)  # fmt: skip
_OF_A_MARKER = ["log2fc", "share_in", "share_out", "score"]
_GENES_OF_AN_UNNAMED_GROUP = 8
_NAMES_JOINED = 2


def described_groups(
    result: Result, groups: Groups, sums: LeafSums, gene_names: Texts, markers: int
) -> list[Json]:
    """One entry for each group, with up to `markers` of the run's own markers."""
    rows = _rows(result, groups)
    telling = TellingGenes(groups, sums, gene_names)
    tested = _markers(result, groups, gene_names, markers)
    splits = Splits(result, groups, rows, telling)
    given = {groups.at_node.get(node) for node in given_names_of(result)}
    colours, facts = group_colours(result, groups), phrases()["groups"]
    described = []
    for group, row in enumerate(rows):
        own_markers = tested.get(group)
        entry = {
            "cells": groups.sizes[group],
            "sides": groups.sides(group),
            "node": row.get("node"),
            "name": row.get("name"),
            "nameIsGiven": group in given,
            "colour": colours[group],
            "type": {name: row[name] for name in _OF_ITS_TYPE if name in row},
            "caution": row.get("caution"),
            "facts": sentences_on(row, facts),
            "markers": own_markers or telling.against_the_rest(group, _GENES_OF_AN_UNNAMED_GROUP),
            "markersAreTested": bool(own_markers),
            "split": splits.of(group) if groups.sides(group) else None,
        }
        described.append(entry)
    _name_the_rest(described, groups)
    return described


def renamed(described: list[Json], groups: Groups, names: dict[int, str]) -> list[Json]:
    """With these names given, also where an unnamed group goes by them."""
    if not names:
        return described
    entries = [each | {"name": each["name"] if each["isNamed"] else None} for each in described]
    for group, name in names.items():
        entries[group] |= {"name": name, "nameIsGiven": True}
    _name_the_rest(entries, groups)
    return entries


def _rows(result: Result, groups: Groups) -> list[Json]:
    """All that the run's tables say of each group. The clusters' table has the last word."""
    rows: list[Json] = [{} for _ in range(len(groups))]
    for table in (result.nodes, result.levels, result.clusters.rename(columns={"leaf": "node"})):
        for row in [] if table is None else table.to_dict("records"):
            if row["node"] in groups.at_node:
                known = {str(name): value for name, value in row.items() if _is_known(value)}
                rows[groups.at_node[row["node"]]] |= known
    return rows


def _is_known(value: Any) -> bool:
    return pd.isna(value) is not True and value != ""  # for a list, `isna` gives an array


def _markers(result: Result, groups: Groups, names: Texts, count: int) -> dict[int, list[Json]]:
    shown = pd.Series(names, result.genes.index)

    def by_group(table: Table, key: str, nodes: dict[Any, str]) -> dict[int, list[Json]]:
        best = table[table["rank"] <= count]
        numbers = (
            best.filter(_OF_A_MARKER).astype(float).round(3).replace([np.inf, -np.inf], np.nan)
        )
        rows = numbers.assign(gene=best["gene"].map(shown).fillna(best["gene"])).to_dict("records")
        found = defaultdict(list)
        for owner, row in zip(best[key], rows, strict=True):
            if (group := groups.at_node.get(nodes[owner])) is not None:
                found[group].append(
                    {str(name): each for name, each in row.items() if _is_known(each)}
                )
        return found

    of_levels: dict[int, list[Json]] = {}
    if result.levels is not None and result.level_markers is not None:
        nodes = dict(zip(result.levels["id"], result.levels["node"], strict=True))
        for _, table in result.level_markers.groupby("level"):
            of_levels |= by_group(table, "id", nodes)
    return of_levels | by_group(result.markers, "cluster", dict(enumerate(result.clusters["leaf"])))


def _name_the_rest(described: list[Json], groups: Groups) -> None:
    """A group that the run did not name goes by the one that it is part of, or else by its parts."""
    wholes: dict[int | None, str | None] = {None: None}
    for group in reversed(range(len(groups))):
        entry, whole = described[group], wholes[groups.parents.get(group)]
        wholes[group] = entry["name"] or whole
        entry["partOf"] = None if entry["name"] else whole
    parts: list[list[str]] = []
    for entry in described:
        within = [name for side in entry["sides"] for name in parts[side]]
        parts.append([entry["name"]] if entry["name"] else within)
        entry["isNamed"] = bool(entry["name"])
        entry["name"] = entry["name"] or _stand_in_name(entry, within)
    if not described[-1]["isNamed"]:
        described[-1]["name"] = "All cells"


def _stand_in_name(entry: Json, parts: list[str]) -> str:
    if parts:
        more = f" + {len(parts) - _NAMES_JOINED} more" if len(parts) > _NAMES_JOINED else ""
        return " + ".join(parts[:_NAMES_JOINED]) + more
    leading = f" · {entry['markers'][0]['gene']}" if entry["markers"] else " · part"
    return f"{entry['partOf'] or 'Cells'}{leading}"

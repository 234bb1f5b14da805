"""A result's tables, from the engine's final state."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from cellsift.core.arrays import Labels, Table
from cellsift.core.genes import Genes
from cellsift.core.tree import Tree, node_id
from cellsift.core.values import Clusters, NodePath
from cellsift.engine.known import Known
from cellsift.engine.state import State

DROPPED = "dropped"
"""The reason, and the status, of cells that curation removed."""


def node_table(
    state: State,
    known: Known,
    stops: Mapping[NodePath, str],
    evidence: Mapping[NodePath, Mapping[str, float]],
) -> Table:
    """A row for each node of the whole tree, above and below the clusters."""
    hierarchy = state.hierarchy
    sizes = np.bincount(hierarchy.labels, minlength=len(hierarchy.paths))
    table = _nodes(Tree.from_paths(hierarchy.paths), sizes, state)
    reasons = pd.Series({node_id(path): reason for path, reason in stops.items()}, dtype="string")
    table.insert(4, "stop", reasons.reindex(table.index).where(table["cluster"].notna()))
    numbers = {node_id(path): dict(each) for path, each in evidence.items()}
    table = _overlaid(table, pd.DataFrame.from_dict(numbers, orient="index"))

    ids = dict(zip(state["tree"].leaves, state["cluster_ids"], strict=True))
    prints = known.fingerprints(hierarchy, state.counts.cell_positions)
    table = _overlaid(known.without_new_types(table, prints), known.about(prints, ids))
    table.loc[list(ids), "name"] = known.told_apart(table.loc[list(ids), "name"], ids.values())
    known.learn(table.reset_index(), prints)
    return table.reset_index().astype({"node": "string"})


def taxonomy_table(state: State, nodes: Table) -> Table:
    """Its leaves are the clusters, so it says of them what `nodes` does."""
    table = _nodes(state["taxonomy"], state["clusters"].sizes, state)
    clusters = nodes[nodes["cluster"].notna()].set_index("node").filter(list(table.columns))
    return _overlaid(table, clusters.drop(columns=["parent", "cluster", "cells"])).reset_index()


def cluster_table(state: State, nodes: Table) -> Table:
    rows = nodes[nodes["cluster"].notna()].sort_values("cluster").reset_index(drop=True)
    rows = rows.drop(columns="parent").rename(columns={"node": "leaf"})
    if "hierarchy" in state:
        hierarchy = state.hierarchy
        clusters = hierarchy.owners(state["clusters"].leaves())
        states = hierarchy.owners(hierarchy.level("state"))
        rows["states"] = pd.Series(states).groupby(clusters).nunique()
    first = ["cluster", "name", "leaf"]
    return rows[first + [column for column in rows if column not in first]]


def level_table(levels: Mapping[str, State], known: Known) -> Table:
    """A row for each group of each level, largest first."""
    parts = []
    for level, state in levels.items():
        rows = node_table(state, known, {}, {})
        rows = rows[rows["cluster"].notna()].sort_values("cluster")
        rows = rows.assign(level=level, id=state["cluster_ids"])
        unnamed = rows["name"].str.fullmatch(r"cluster\d+")
        rows["name"] = rows["name"].mask(unnamed, rows["id"])
        parts.append(rows.drop(columns=["parent", "cluster", "stop"]).dropna(axis=1, how="all"))
    table = pd.concat(parts, ignore_index=True)
    first = ["level", "id", "name", "node"]
    table = table.astype(dict.fromkeys(first, "string"))
    return table[first + [column for column in table if column not in first]]


def marker_table(state: State) -> Table:
    if "markers" not in state:
        return pd.DataFrame({"cluster": [], "rank": [], "gene": [], "symbol": [], "score": []})
    return ranked_markers(state["markers"], state.counts.genes)


def ranked_markers(markers: Table, genes: Genes) -> Table:
    table = markers.sort_values("cluster", kind="stable", ignore_index=True)
    first = pd.DataFrame(
        {
            "cluster": table["cluster"],
            "rank": table.groupby("cluster").cumcount() + 1,
            "gene": table["gene"],
            "symbol": table["gene"].map(dict(zip(genes.names, genes.symbols, strict=True))),
        }
    )
    return first.join(table.drop(columns=first.columns, errors="ignore"))


def level_marker_table(levels: Mapping[str, State]) -> Table:
    parts = []
    for level, state in levels.items():
        table = marker_table(state)
        ids = _texts(state["cluster_ids"], table.pop("cluster").to_numpy(np.intp))
        table.insert(0, "id", ids)
        table.insert(0, "level", pd.Series(level, table.index, dtype="string"))
        parts.append(table)
    return pd.concat([part for part in parts if len(part)] or parts[:1], ignore_index=True)


def cell_table(state: State, cluster_names: Sequence[str], levels: Table | None) -> Table:
    total, kept = state.cells.counts.n_cells, state.counts.cell_positions
    clusters: Clusters = state["clusters"]
    hierarchy = state.hierarchy

    def for_every_cell(values: Any, otherwise: Any) -> Any:
        whole = np.full(total, otherwise)
        if values is not None:
            whole[kept] = values
        return whole

    labels, leaves = for_every_cell(clusters.labels, -1), for_every_cell(hierarchy.labels, -1)
    status = np.array(["ok", "low_score"], object)[for_every_cell(clusters.low_score, 0)]
    for cells, reasons in state.dropped:
        status[cells] = [why if why == DROPPED else f"filtered:{why}" for why in reasons]
    table = {
        "cell": state.cells.metadata.index.astype("string").array.copy(),
        "cluster": pd.arrays.IntegerArray(labels.astype(np.int64), labels < 0),
        "name": _texts(cluster_names, labels),
        "leaf": _texts([node_id(path) for path in hierarchy.paths], leaves),
        "score": for_every_cell(clusters.score, np.nan).round(4),
        "status": pd.array(status, dtype="string"),
    }
    if levels is not None:
        for level in ("broad", "state"):
            groups = hierarchy.cut(hierarchy.level(level))
            nodes = [node_id(path) for path in groups.leaves()]
            rows = levels[levels["level"] == level].set_index("node").loc[nodes]
            table[level] = _texts(rows["id"], for_every_cell(groups.labels, -1))
            table[f"{level}_name"] = _texts(rows["name"], for_every_cell(groups.labels, -1))
    table |= {str(name): column.array.copy() for name, column in state.scores.items()}
    for tier in range(1, max(1, *map(len, hierarchy.paths)) + 1):
        table[f"tier{tier}"] = _texts([node_id(path[:tier]) for path in hierarchy.paths], leaves)
    return pd.DataFrame(table, copy=False)


def gene_table(state: State) -> Table:
    genes = state.cells.counts.genes
    everyone = np.arange(len(genes))
    columns: dict[str, Any] = {"symbol": genes.symbols, "type": genes.types}
    columns["kept"] = np.isin(everyone, state.counts.gene_positions)
    if "selection" in state:
        columns["selected"] = np.isin(everyone, state["selection"])
    return pd.DataFrame(columns, index=genes.names)


def _texts(choices: Any, chosen: Labels) -> Any:
    """The chosen texts, missing for -1."""
    return pd.array(list(choices), dtype="string").take(chosen, allow_fill=True)


def _nodes(tree: Tree, leaf_sizes: Any, state: State) -> Table:
    """The tree's shape, with what the `annotate` steps said. It is indexed by node."""
    numbers = {node: number for number, node in enumerate(state["tree"].leaves)}
    table = pd.DataFrame(index=pd.Index(list(tree.parents), name="node"))
    table["parent"] = pd.array(list(tree.parents.values()), dtype="string")
    table["cluster"] = pd.array([numbers.get(node) for node in tree.parents], dtype="Int64")
    table["cells"] = [int(leaf_sizes[under].sum()) for under in tree.clusters.values()]
    table["name"] = pd.Series({node: f"cluster{n}" for node, n in numbers.items()}, dtype="string")
    if labels := state["clusters"].names:
        table["label"] = pd.Series(labels, list(numbers), dtype="string").replace("", pd.NA)
        table["name"] = table["label"].fillna(table["name"])
    for name, values in tree.attributes.items():
        table[name] = pd.Series(values, dtype=float)
    for annotation in state.get("annotations", ()):
        table = _overlaid(table, annotation)
    return table


def _overlaid(table: Table, later: Table) -> Table:
    """`table` with the columns of `later`, whose values win wherever it has one."""
    table = table.copy()
    for name, values in later.items():
        column = values.dropna().infer_objects()
        column = column if column.dtype.kind == "f" else column.convert_dtypes()
        if name in table:
            earlier = table[name].drop(column.index, errors="ignore").dropna()
            parts = [part for part in (earlier, column) if len(part)]
            column = pd.concat(parts) if parts else table[name]
        elif column.empty and values.dtype.kind != "f":
            column = column.astype("string")
        table[name] = column.reindex(table.index)
    return table

"""A result's whole tree, and the groups of cells that a user can name."""

import numpy as np

from cellsift.core.arrays import Mask, Table
from cellsift.core.errors import InputError, unknown
from cellsift.core.hierarchy import STRENGTH, Hierarchy, is_under
from cellsift.core.tree import node_path
from cellsift.core.values import NodePath
from cellsift.results.result import Result


def hierarchy_of(result: Result) -> Hierarchy:
    """The whole tree over every input cell, with its leaves in the order of their paths."""
    labels, leaves = result.cells["leaf"].factorize()
    paths = [node_path(leaf) for leaf in leaves]
    inner = {path[:tier] for path in paths for tier in range(len(path))}
    # In format 1, a cluster with states could also hold cells of its own. They are one more leaf.
    paths = [_new_child(path, paths) if path in inner else path for path in paths]
    paths += _empty_clusters(result, paths)
    levels = {}
    if result.levels is not None:
        for level, nodes in result.levels.groupby("level")["node"]:
            levels[str(level)] = [node_path(node) for node in nodes]
    evidence = {}
    if STRENGTH in result.nodes:
        for node, strength in result.nodes.set_index("node")[STRENGTH].dropna().items():
            evidence[node_path(str(node))] = {STRENGTH: float(strength)}
    return Hierarchy(labels, paths, levels, evidence).in_order()


def _new_child(node: NodePath, leaves: list[NodePath]) -> NodePath:
    children = [leaf[len(node)] for leaf in leaves if leaf != node and is_under(leaf, node)]
    return (*node, max(children) + 1)


def _empty_clusters(result: Result, leaves: list[NodePath]) -> list[NodePath]:
    """A mapped run has nodes that no cell went to."""
    tips = set(result.nodes["node"]) - set(result.nodes["parent"].dropna())
    held = {leaf[:tier] for leaf in leaves for tier in range(len(leaf) + 1)}
    return [path for path in map(node_path, sorted(tips)) if path not in held]


def given_names_of(result: Result) -> dict[str, str]:
    """The names that the user has given by curation, by node."""
    derivation = result.run.get("curation") or result.run.get("cut") or {}
    return dict(derivation.get("names", {}))


def nodes_called(result: Result, word: object) -> list[NodePath]:
    """The nodes that a word stands for.

    It is tried as a cluster's number, name and predicted type; then as an id, name and predicted
    type at another level; then as a node of either tree. `c3` is short for the number 3.
    """
    _refuse_number_and_name(result.clusters, str(word))
    meanings = {f"c{number}": [leaf] for number, leaf in enumerate(result.clusters["leaf"])}
    if taxonomy := result.taxonomy:
        for node, clusters in taxonomy.clusters.items():
            meanings[node] = [taxonomy.leaves[cluster] for cluster in clusters]
    for leaf in (*result.nodes["node"], *result.cells["leaf"].dropna().unique()):
        parts = leaf.split(".")
        for tier in range(1, len(parts) + 1):
            meanings[".".join(parts[:tier])] = [".".join(parts[:tier])]
    tables = [result.clusters.rename(columns={"leaf": "node"})]
    if result.levels is not None:
        tables += [rows for _, rows in result.levels.groupby("level", sort=False)]
    for table in reversed(tables):  # what comes later wins
        for column in table.filter(["cell_type", "name", "id", "cluster"]).columns:
            meanings |= {str(value): list(nodes) for value, nodes in table.groupby(column)["node"]}
    if str(word) not in meanings:
        raise InputError(unknown("cluster or node", word, meanings))
    return [node_path(node) for node in meanings[str(word)]]


def _refuse_number_and_name(clusters: Table, word: str) -> None:
    """Labels from another tool are often numbers, in another order than ours."""
    numbers = clusters["cluster"].astype(str)
    named = numbers[clusters["name"].isin([word]) & (numbers != word)]
    if len(named) and word in set(numbers):
        other = named.iloc[0]
        raise InputError(
            f"'{word}' is the number of one cluster and the name of another. Write c{word} for "
            f"the one with that number, or c{other} for the one with that name."
        )


def cells_under(hierarchy: Hierarchy, nodes: list[NodePath]) -> Mask:
    owners = np.append(hierarchy.owners(nodes), -1)  # the spare answers for cells in no leaf
    inside: Mask = owners[hierarchy.labels] >= 0
    return inside

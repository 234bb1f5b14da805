"""Cut a tree into a given number of clusters, by making its joins from the weakest up."""

import heapq
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from cellsift.core.arrays import Floats
from cellsift.core.hierarchy import LEVELS, STRENGTH, Hierarchy
from cellsift.core.lazy import sparse
from cellsift.core.tree import Tree, node_path
from cellsift.core.values import NodePath
from cellsift.results.reference import Reference


@dataclass(eq=False)
class _Group:
    nodes: list[NodePath]
    """One node, or some of one node's children."""
    cells: int
    centroid: Floats
    number: int
    """As in SciPy's linkage: the leaves come first, and then each join makes one."""


def with_named_levels(hierarchy: Hierarchy, clusters: Sequence[NodePath]) -> Hierarchy:
    """In a tree that names no levels, they are tier 1, the clusters and the leaves."""
    if hierarchy.levels:
        return hierarchy
    levels = {name: hierarchy.level(name) for name in LEVELS} | {"type": clusters}
    return replace(hierarchy, levels=levels | ({} if len(clusters) > 1 else {"broad": [()]}))


def leaf_centroids(hierarchy: Hierarchy, reference: Reference | None) -> Floats:
    """The mean of each leaf's reference cells. The hierarchy is of all the input's cells."""
    count = len(hierarchy.paths)
    if reference is None:
        return np.zeros((count, 1))
    rows = np.flatnonzero(hierarchy.labels[reference.cells] >= 0)
    leaves = hierarchy.labels[reference.cells[rows]]
    weights = 1 / np.bincount(leaves)[leaves]
    members = sparse.csr_array((weights, (leaves, rows)), (count, len(reference.cells)))
    return np.asarray((members @ reference.values).toarray())


def joins_of(hierarchy: Hierarchy, centroids: Floats) -> list[tuple[int, int]]:
    """Every join, in the order in which `cut_into` makes them, numbered as in SciPy's linkage."""
    return _joined_down_to(1, hierarchy, centroids).joins


def cut_into(
    hierarchy: Hierarchy, wanted: int, centroids: Floats
) -> tuple[Hierarchy, list[NodePath]]:
    """The nodes of the cut, and the tree, which gains one wherever only some siblings are joined.

    Joins inside a finer level come first, so that the named levels are among these cuts. Where the
    tree gives no strength, siblings join by Ward's criterion on the leaves' `centroids`.
    """
    joiner = _joined_down_to(wanted, hierarchy, centroids)
    nodes = []
    moves: dict[NodePath, NodePath] = {}
    for parent, groups in joiner.groups.items():
        free = count(max(child[-1] for child in joiner.children[parent]) + 1)
        for group in groups:
            if len(group.nodes) == 1:
                nodes.append(group.nodes[0])
            else:
                nodes.append((*parent, next(free)))
                moves |= {old: (*nodes[-1], n) for n, old in enumerate(sorted(group.nodes))}
    return hierarchy.moved(moves), sorted(nodes) or [()]


def _joined_down_to(wanted: int, hierarchy: Hierarchy, centroids: Floats) -> "_Joiner":
    joiner = _Joiner(hierarchy)
    sizes = np.bincount(hierarchy.labels[hierarchy.labels >= 0])
    for leaf, path in enumerate(hierarchy.paths):
        joiner.add(_Group([path], int(sizes[leaf]), centroids[leaf], leaf))
    for _ in range(len(hierarchy.paths) - wanted):
        joiner.join_weakest()
    return joiner


class _Joiner:
    def __init__(self, hierarchy: Hierarchy) -> None:
        self.hierarchy = hierarchy
        self.children = {
            node_path(node): [node_path(child) for child in children]
            for node, children in Tree.from_paths(hierarchy.paths).children.items()
        }
        self.groups: dict[NodePath, list[_Group]] = defaultdict(list)
        """The present groups, by the node whose children they are."""
        self.joins: list[tuple[int, int]] = []
        self._candidates: list[tuple[int, float, float, int, _Group, _Group]] = []
        self._tiebreak = count()

    def add(self, group: _Group) -> None:
        if group.nodes == [()]:
            return
        parent = group.nodes[0][:-1]
        if len(group.nodes) == len(self.children[parent]):
            self.add(replace(group, nodes=[parent]))
            return
        for sibling in self.groups[parent]:
            order = self._coarseness(parent), self._strength(parent), _ward(group, sibling)
            heapq.heappush(self._candidates, (*order, next(self._tiebreak), group, sibling))
        self.groups[parent].append(group)

    def join_weakest(self) -> None:
        while True:
            *_, first, second = heapq.heappop(self._candidates)
            siblings = self.groups[first.nodes[0][:-1]]
            if first in siblings and second in siblings:
                break
        siblings.remove(first)
        siblings.remove(second)
        cells = first.cells + second.cells
        centroid = (first.cells * first.centroid + second.cells * second.centroid) / cells
        number = len(self.hierarchy.paths) + len(self.joins)
        self.joins.append((first.number, second.number))
        self.add(_Group(first.nodes + second.nodes, cells, centroid, number))

    def _coarseness(self, parent: NodePath) -> int:
        """In how many levels this node's children stand apart."""
        line = {parent[:tier] for tier in range(len(parent) + 1)}
        return sum(line.isdisjoint(nodes) for nodes in self.hierarchy.levels.values())

    def _strength(self, parent: NodePath) -> float:
        numbers = [self.hierarchy.evidence.get(child, {}) for child in self.children[parent]]
        return min(each.get(STRENGTH, np.inf) for each in numbers)


def _ward(first: _Group, second: _Group) -> float:
    gap = first.centroid - second.centroid
    return float(gap @ gap) / (1 / first.cells + 1 / second.cells)

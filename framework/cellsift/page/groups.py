"""Every group of cells that some cut of a run's tree gives: the leaves, and the joins above them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from cellsift.core.arrays import Labels, Mask, Positions
from cellsift.core.hierarchy import Hierarchy
from cellsift.core.tree import Tree, node_id, node_path
from cellsift.results.counting import joins_of, leaf_centroids, with_named_levels
from cellsift.results.levels import hierarchy_of
from cellsift.results.result import Result


@dataclass(frozen=True, eq=False)
class Groups:
    """Numbered as in SciPy's linkage. The cut into k groups undoes the last k - 1 joins."""

    hierarchy: Hierarchy
    """Of all the input's cells. No leaf is empty, and every level is named."""
    joins: list[tuple[int, int]]
    """The side with more cells comes first."""

    @classmethod
    def of(cls, result: Result) -> "Groups":
        clusters = [node_path(leaf) for leaf in result.clusters["leaf"]]
        whole = with_named_levels(hierarchy_of(result), clusters)
        hierarchy = _of_placed_cells(whole, result.cluster_codes >= 0)
        groups = cls(hierarchy, joins_of(hierarchy, leaf_centroids(hierarchy, result.reference)))
        sizes = groups.sizes
        return cls(hierarchy, [(a, b) if sizes[a] >= sizes[b] else (b, a) for a, b in groups.joins])

    def __len__(self) -> int:
        return self.leaf_count + len(self.joins)

    @property
    def leaf_count(self) -> int:
        return len(self.hierarchy.paths)

    @property
    def leaf_of_cell(self) -> Labels:
        return self.hierarchy.labels

    @cached_property
    def sizes(self) -> Positions:
        labels = self.leaf_of_cell
        return np.asarray(self.summed(np.bincount(labels[labels >= 0], minlength=self.leaf_count)))

    @cached_property
    def leaves(self) -> list[list[int]]:
        under = [[leaf] for leaf in range(self.leaf_count)]
        for first, second in self.joins:
            under.append(under[first] + under[second])
        return under

    @cached_property
    def parents(self) -> dict[int, int]:
        made = enumerate(self.joins, self.leaf_count)
        return {side: group for group, sides in made for side in sides}

    @cached_property
    def at_node(self) -> dict[str, int]:
        """The group of each node of the tree, from the top. A node with one child shares its group."""
        numbers = {frozenset(leaves): group for group, leaves in enumerate(self.leaves)}
        under = Tree.from_paths(self.hierarchy.paths).clusters
        return {node: numbers[frozenset(leaves)] for node, leaves in under.items()}

    def sides(self, group: int) -> tuple[int, ...]:
        return () if group < self.leaf_count else self.joins[group - self.leaf_count]

    def cells(self, group: int) -> Mask:
        return np.isin(self.leaf_of_cell, self.leaves[group])

    def summed(self, by_leaf: Any) -> Any:
        """An array with a row for each leaf, extended to every group."""
        sums = np.empty((len(self), *by_leaf.shape[1:]), by_leaf.dtype)
        sums[: self.leaf_count] = by_leaf
        for group, (first, second) in enumerate(self.joins, self.leaf_count):
            sums[group] = sums[first] + sums[second]
        return sums

    def cut(self, nodes: Iterable[str]) -> list[int]:
        """The groups of those nodes that hold cells, and any leaves that they leave out."""
        groups = [self.at_node[node] for node in nodes if node in self.at_node]
        covered = {leaf for group in groups for leaf in self.leaves[group]}
        return groups + [leaf for leaf in range(self.leaf_count) if leaf not in covered]

    def level(self, name: str) -> list[int]:
        return self.cut(map(node_id, self.hierarchy.level(name)))


def _of_placed_cells(hierarchy: Hierarchy, placed: Mask) -> Hierarchy:
    held, labels = np.unique(hierarchy.labels[placed], return_inverse=True)
    of_every_cell = np.full(len(placed), -1)
    of_every_cell[placed] = labels
    return replace(hierarchy, labels=of_every_cell, paths=[hierarchy.paths[leaf] for leaf in held])

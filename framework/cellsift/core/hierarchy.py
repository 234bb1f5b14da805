"""One nested tree of the cells, and its named cuts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from cellsift.core.arrays import Floats, Labels, Mask, Positions
from cellsift.core.values import Clusters, NodePath

LEVELS = ("broad", "type", "state")
"""The named cuts, from coarse to fine."""

STRENGTH = "strength"
"""The evidence by which a cut to a number of clusters undoes joins, strongest first."""


def is_under(path: NodePath, node: NodePath) -> bool:
    """Whether `path` is `node` or lies below it."""
    return path[: len(node)] == node


@dataclass(frozen=True)
class Hierarchy:
    """Cells in the leaves of a tree. A node is a tuple: the child taken at each tier.

    A `tree` stage returns one, most easily made by `from_joins`.

    Example:
        >>> hierarchy = cellsift.Hierarchy.from_joins(
        ...     np.array([0, 0, 0, 1, 1, 2]),
        ...     np.array([[0, 1], [3, 2]]),
        ...     strength=np.array([1.0, 9.0]),
        ...     levels={
        ...         "broad": np.array([False, False]),
        ...         "type": np.array([False, True]),
        ...         "state": np.array([True, True]),
        ...     },
        ... )
        >>> hierarchy.cut(hierarchy.level("type")).labels
        array([0, 0, 0, 0, 0, 1])
    """

    labels: Labels
    """Each cell's leaf, from 0; -1 for a cell that is in none."""
    paths: Sequence[NodePath]
    """Each leaf's node."""
    levels: Mapping[str, Sequence[NodePath]] = field(default_factory=dict)
    """The nodes of the cuts `broad`, `type` and `state`, if the tree names them."""
    evidence: Mapping[NodePath, Mapping[str, float]] = field(default_factory=dict)
    """Numbers by node and name, on why the node stands apart from its siblings."""

    @classmethod
    def from_joins(
        cls,
        leaves: Labels,
        joins: Positions,
        *,
        strength: Floats,
        levels: Mapping[str, Mask],
        evidence: Mapping[str, Floats] | None = None,
    ) -> "Hierarchy":
        """Build a binary tree from its joins. At each, the side with more cells is child 0.

        Args:
            leaves: Each cell's leaf, from 0 to n - 1.
            joins: n - 1 pairs, numbered as in SciPy's linkage: join i makes node n + i.
            strength: For each join, how far apart its sides stand.
            levels: For `broad`, `type` and `state`, which joins the cut undoes. A join under one
                that is kept is kept too.
            evidence: Further numbers for each join, by name. They go in `nodes.tsv`.

        Returns:
            The hierarchy.
        """
        count = len(joins) + 1
        sizes = np.bincount(leaves[leaves >= 0], minlength=count).tolist()
        for first, second in joins:
            sizes.append(sizes[first] + sizes[second])
        numbers = {STRENGTH: strength, **(evidence or {})}
        paths: dict[int, NodePath] = {len(sizes) - 1: ()}
        by_node = {}
        for join in reversed(range(len(joins))):
            sides = sorted(map(int, joins[join]), key=lambda side: -sizes[side])
            for child, side in enumerate(sides):
                paths[side] = (*paths[count + join], child)
                by_node[paths[side]] = {name: float(each[join]) for name, each in numbers.items()}
        leaf_paths = [paths[leaf] for leaf in range(count)]
        cuts = {
            name: _nodes_below({paths[count + int(n)] for n in np.flatnonzero(undone)}, leaf_paths)
            for name, undone in levels.items()
        }
        return cls(leaves.astype(np.intp), leaf_paths, cuts, by_node)

    def level(self, name: str) -> Sequence[NodePath]:
        """The nodes of the cut `name`. Where it is unnamed: tier 1 for `broad`, else the leaves."""
        if name in self.levels:
            return self.levels[name]
        return sorted({path[:1] for path in self.paths}) if name == "broad" else self.paths

    def cut(self, nodes: Sequence[NodePath]) -> Clusters:
        """The cells grouped by `nodes`, which must cover the leaves once. Largest first."""
        groups = np.append(self.owners(nodes), -1)  # the spare keeps -1 as it is
        return Clusters(groups[self.labels], paths=list(nodes)).by_size()

    def owners(self, nodes: Sequence[NodePath]) -> Labels:
        """For each leaf, which of `nodes` it lies under, or -1."""
        numbers = {node: number for number, node in enumerate(nodes)}
        above = ([path[:tier] for tier in range(len(path) + 1)] for path in self.paths)
        found = (max(numbers.get(node, -1) for node in line) for line in above)
        return np.fromiter(found, np.intp, len(self.paths))

    def has_nested_levels(self) -> bool:
        """Whether every level is named, covers the leaves, and lies within the one before."""
        if set(self.levels) != set(LEVELS):
            return False
        cuts = [*(self.levels[name] for name in LEVELS), self.paths]
        return all(
            sum(is_under(path, node) for node in coarse) == 1
            for coarse, fine in pairwise(cuts)
            for path in fine
        )

    def without_empty_leaves(self) -> "Hierarchy":
        """The same tree, less the leaves and the levels' nodes that hold no cell."""
        leaves = Clusters(self.labels, paths=self.paths).by_size()
        trimmed = replace(self, labels=leaves.labels, paths=leaves.leaves())
        levels = {name: trimmed.cut(nodes).leaves() for name, nodes in self.levels.items()}
        return replace(trimmed, levels=levels)

    def in_order(self) -> "Hierarchy":
        """The same tree, with its leaves numbered in the order of their paths."""
        places = {path: place for place, path in enumerate(sorted(self.paths))}
        renumbered = np.array([*(places[path] for path in self.paths), -1])
        return replace(self, labels=renumbered[self.labels], paths=list(places))

    def moved(self, moves: Mapping[NodePath, NodePath]) -> "Hierarchy":
        """The tree with each node in `moves` put in a new place, with all that lies below it."""

        def placed(path: NodePath) -> NodePath:
            for old, new in moves.items():
                if is_under(path, old):
                    return (*new, *path[len(old) :])
            return path

        return Hierarchy(
            self.labels,
            [placed(path) for path in self.paths],
            {name: [placed(node) for node in nodes] for name, nodes in self.levels.items()},
            {placed(node): numbers for node, numbers in self.evidence.items()},
        )


def _nodes_below(split: set[NodePath], leaves: Sequence[NodePath]) -> list[NodePath]:
    """The nodes that are reached from the root by going down through the `split` ones."""
    nodes = set()
    for leaf in leaves:
        tier = 0
        while leaf[:tier] in split:
            tier += 1
        nodes.add(leaf[:tier])
    return sorted(nodes)

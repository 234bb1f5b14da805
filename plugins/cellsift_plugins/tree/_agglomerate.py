"""Joining groups two at a time, the most alike first."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cellsift import Floats, Mask, Positions
from cellsift_plugins._shared.vectors import distance_matrix
from cellsift_plugins.tree._contrasts import Contrast, Group, contrast

_CANDIDATES = 5
"""Genes are compared only between a group and this many of its nearest."""
_OUTLYING = 0.25
"""A type is an outlier if it has under this fraction of its join's cells."""


def agglomerate(leaves: list[Group], cost: Callable[[Contrast], float]) -> Positions:
    """The joins, numbered as in SciPy's linkage."""
    groups = dict(enumerate(leaves))
    nodes = 2 * len(leaves) - 1
    directions = np.zeros((nodes, len(leaves[0].direction)))
    directions[: len(leaves)] = [leaf.direction for leaf in leaves]
    distances = distance_matrix(directions, "euclidean")
    np.fill_diagonal(distances, np.inf)
    costs = np.full((nodes, nodes), np.nan)
    unjoined = np.arange(len(leaves))
    joins = []
    for node in range(len(leaves), nodes):
        firsts, seconds = _near_pairs(distances, unjoined)
        for pair in np.flatnonzero(np.isnan(costs[firsts, seconds])):
            first, second = firsts[pair], seconds[pair]
            if np.isnan(costs[first, second]):  # a pair is listed from both its ends
                costs[first, second] = cost(contrast(groups[first], groups[second]))
        best = costs[firsts, seconds].argmin()
        first, second = firsts[best], seconds[best]
        joins.append((first, second))
        groups[node] = groups.pop(first) + groups.pop(second)
        directions[node] = groups[node].direction
        unjoined = unjoined[(unjoined != first) & (unjoined != second)]
        apart = np.linalg.norm(directions[unjoined] - directions[node], axis=1)
        distances[node, unjoined] = distances[unjoined, node] = apart
        unjoined = np.append(unjoined, node)
    return np.array(joins)


def _near_pairs(distances: Floats, nodes: Positions) -> tuple[Positions, Positions]:
    """Each of `nodes` with each of its nearest among them, the lower number first."""
    count = min(_CANDIDATES, len(nodes) - 1)
    among = distances[nodes][:, nodes]
    nearest = nodes[np.argpartition(among, count - 1, axis=1)[:, :count]].ravel()
    own = np.repeat(nodes, count)
    return np.minimum(own, nearest), np.maximum(own, nearest)


def contrasts_at(joins: Positions, leaves: list[Group]) -> list[Contrast]:
    """The contrast between the sides of each join."""
    groups = dict(enumerate(leaves))
    contrasts = []
    for node, sides in enumerate(joins.tolist(), len(leaves)):
        first, second = map(groups.pop, sides)
        contrasts.append(contrast(first, second))
        groups[node] = first + second
    return contrasts


def with_outliers_lifted(joins: Positions, sizes: Positions, is_type: Mask) -> Positions:
    """Move each small type out of the type that it lies in, so that parting it leaves that whole.

    `sizes` has the cells on each side of each join, and `is_type` whether the sides are two types.
    """
    is_outlier = is_type & (sizes.min(axis=1) < _OUTLYING * sizes.sum(axis=1))
    is_above_types = highest_below(joins, is_type & ~is_outlier)
    lifted: list[tuple[int, int]] = []

    def join(first: int, second: int) -> int:
        lifted.append((first, second))
        return len(joins) + len(lifted)

    # For each old node: its main part, and then the outliers that wait to be joined to it.
    parts = [[leaf] for leaf in range(len(joins) + 1)]
    for old, sides in enumerate(joins):
        small, large = (parts[side] for side in sides[np.argsort(sizes[old])])
        if is_above_types[old]:
            parts.append([join(reduce(join, large), reduce(join, small))])
        elif is_outlier[old]:
            parts.append([*large, reduce(join, small)])
        else:
            parts.append([join(large[0], small[0]), *large[1:], *small[1:]])
    reduce(join, parts[-1])
    return np.array(lifted)


def leaves_under(joins: Positions) -> list[list[int]]:
    """For each node, the leaves and then the joins."""
    leaves = [[leaf] for leaf in range(len(joins) + 1)]
    for first, second in joins:
        leaves.append(leaves[first] + leaves[second])
    return leaves


def highest_below(joins: Positions, values: NDArray[Any]) -> NDArray[Any]:
    """For each join, the highest of the values at it and at the joins below it."""
    highest = values.copy()
    for join, sides in enumerate(joins - (len(joins) + 1)):
        highest[join] = highest[[join, *sides[sides >= 0]]].max()
    return highest

"""Sharing a sample among groups."""

from collections.abc import Sequence

import numpy as np

from cellsift import Floats, Labels, Positions
from cellsift_plugins.numerics.nearest import groups


def ranks_within(labels: Labels, keys: Floats) -> Positions:
    """Each item's place in its group, from 0 for the lowest key."""
    order, sizes = np.lexsort((keys, labels)), np.bincount(labels)
    ranks = np.empty(len(labels), np.intp)
    ranks[order] = np.arange(len(labels)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return ranks


def in_turn(groupings: Sequence[Labels], keys: Floats, size: int) -> Positions:
    """Take from every group in turn, lowest key first, until there are `size` items.

    Several groupings of the same items take from theirs at the same pace.
    """
    turns = [ranks_within(labels, keys) * (labels.max() + 1) for labels in groupings]
    return np.sort(np.lexsort((keys, np.min(turns, axis=0)))[:size])


def remoteness(points: Floats, labels: Labels) -> Floats:
    """The squared distance to the group's centroid, which ranks as mean squared distance to members."""
    distances = np.empty(len(points))
    for members in groups(labels, int(labels.max()) + 1):
        offsets = points[members]
        offsets -= offsets.mean(axis=0)
        distances[members] = np.einsum("ij,ij->i", offsets, offsets)
    return distances

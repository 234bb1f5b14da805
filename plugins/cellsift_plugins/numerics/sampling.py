"""Sharing a sample among groups."""

import numpy as np

from cellsift import Floats, Labels, Positions
from cellsift_plugins.numerics.nearest import groups


def ranks_within(labels: Labels, keys: Floats) -> Positions:
    """Each item's place in its group, from 0 for the lowest key."""
    order, sizes = np.lexsort((keys, labels)), np.bincount(labels)
    ranks = np.empty(len(labels), np.intp)
    ranks[order] = np.arange(len(labels)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return ranks


def in_turn(labels: Labels, keys: Floats, size: int) -> Positions:
    """Take from every group in turn, lowest key first, until there are `size` items."""
    return np.sort(np.lexsort((keys, ranks_within(labels, keys)))[:size])


def remoteness(points: Floats, labels: Labels) -> Floats:
    """The squared distance to the group's centroid, which ranks as mean squared distance to members."""
    distances = np.empty(len(points))
    for members in groups(labels, int(labels.max()) + 1):
        offsets = points[members]
        offsets -= offsets.mean(axis=0)
        distances[members] = np.einsum("ij,ij->i", offsets, offsets)
    return distances

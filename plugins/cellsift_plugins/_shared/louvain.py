"""Louvain's modularity optimisation (Blondel et al. 2008), on CSR arrays.

A resolution scan cuts each graph dozens of times, from several threads. igraph would copy the graph,
hold the interpreter's lock and share one random generator among them.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cellsift import Floats, Labels, Sparse, kernel

Integers = NDArray[np.int32]


class _Level(NamedTuple):
    """A graph's CSR arrays, and each node's weighted degree."""

    starts: Integers
    ends: Integers
    weights: Floats
    strengths: Floats


def louvain(
    graph: Sparse,
    resolution: float,
    rng: np.random.Generator,
    *,
    iterations: int = 1,
    levels: int = 100,
) -> tuple[Labels, float]:
    """Communities and their modularity. Each further iteration starts from the one before."""
    nodes = graph.shape[0]
    strengths = graph.sum(axis=1).astype(np.float64)
    total = strengths.sum() or 1.0
    whole = _Level(
        graph.indptr.astype(np.int32, copy=False),
        graph.indices.astype(np.int32, copy=False),
        graph.data.astype(np.float32, copy=False),
        strengths,
    )
    labels = np.arange(nodes, dtype=np.int32)
    modularity = -np.inf
    for _ in range(iterations):
        level = whole
        communities = labels
        labels = np.arange(nodes, dtype=np.int32)
        for _ in range(levels):
            order = rng.permutation(len(communities)).astype(np.int32)
            count = _moved(level, communities, order, resolution / total)
            labels = communities[labels]
            if count == len(communities):
                break
            level = _aggregated(level, communities, count)
            communities = np.arange(count, dtype=np.int32)
        previous = modularity
        between = level.weights.sum(dtype=np.float64)
        modularity = 1 - between / total - resolution * ((level.strengths / total) ** 2).sum()
        if modularity <= previous + 1e-6:
            break
    return labels.astype(np.intp), float(modularity)


# The kernels are handed their arrays: making one in numba takes longer to compile than their loops.


def _moved(level: _Level, labels: Integers, order: Integers, penalty: float) -> int:
    """Move nodes to their best community until none gains. Renumbers `labels` and counts them."""
    counters, weights = np.zeros((3, len(labels) + 1), np.int32), np.zeros((2, len(labels)))
    return _move_nodes(*level, labels, order, penalty, *counters, *weights)


def _aggregated(level: _Level, labels: Integers, count: int) -> _Level:
    """The graph of the communities, without loops."""
    capacity = min(len(level.ends), count * count) + 1
    starts = np.zeros(count + 1, np.int32)
    strengths = np.asarray(np.bincount(labels, level.strengths, count), float)
    ends, weights = np.empty(capacity, np.int32), np.empty(capacity, np.float32)
    members = np.zeros(count, np.int32), np.zeros(len(labels), np.int32)
    old = level.starts, level.ends, level.weights
    _aggregate(*old, labels, *members, np.zeros(count), starts, ends, weights)
    return _Level(starts, ends[: starts[-1]], weights[: starts[-1]], strengths)


@kernel
def _move_nodes(
    starts: Integers,
    ends: Integers,
    weights: Floats,
    strengths: Floats,
    labels: Integers,
    queue: Integers,
    penalty: float,
    seen: Integers,
    settled: Integers,
    numbers: Integers,
    community_strength: Floats,
    weight_to: Floats,
) -> int:
    nodes = len(labels)
    for node in range(nodes):
        community_strength[labels[node]] += strengths[node]
    head = 0
    waiting = nodes
    while waiting:
        node = queue[head]
        head = (head + 1) % nodes
        waiting = waiting - 1
        settled[node] = 1
        found = 0
        own = labels[node]
        for edge in range(starts[node], starts[node + 1]):
            community = labels[np.uint32(ends[np.uint32(edge)])]
            seen[found] = community
            found += weight_to[np.uint32(community)] == 0
            weight_to[np.uint32(community)] += weights[np.uint32(edge)]
        cost = strengths[node] * penalty
        community_strength[own] -= strengths[node]
        best = own
        best_gain = weight_to[own] - cost * community_strength[own] + 1e-9
        for place in range(found):
            community = seen[place]
            gain = weight_to[community] - cost * community_strength[community]
            weight_to[community] = 0
            if gain > best_gain:
                best = community
                best_gain = gain
        community_strength[best] += strengths[node]
        if best != own:
            labels[node] = best
            for edge in range(starts[node], starts[node + 1]):
                neighbor = np.uint32(ends[np.uint32(edge)])
                if settled[neighbor] and labels[neighbor] != best:
                    queue[(head + waiting) % nodes] = neighbor
                    settled[neighbor] = 0
                    waiting += 1
    count = 0
    for node in range(nodes):
        if not numbers[labels[node]]:
            count += 1
            numbers[labels[node]] = count
        labels[node] = numbers[labels[node]] - 1
    return count


@kernel
def _aggregate(
    starts: Integers,
    ends: Integers,
    weights: Floats,
    labels: Integers,
    first: Integers,
    following: Integers,
    weight_to: Floats,
    new_starts: Integers,
    new_ends: Integers,
    new_weights: Floats,
) -> None:
    for node in range(len(labels)):  # linked lists of members, counted from 1
        following[node] = first[labels[node]]
        first[labels[node]] = node + 1
    used = 0
    for community in range(len(first)):
        member = first[community]
        while member:
            for edge in range(starts[member - 1], starts[member]):
                other = labels[np.uint32(ends[np.uint32(edge)])]
                if other != community:
                    new_ends[used] = other
                    used += weight_to[other] == 0
                    weight_to[other] += weights[edge]
            member = following[member - 1]
        for edge in range(new_starts[community], used):
            new_weights[edge] = weight_to[new_ends[edge]]
            weight_to[new_ends[edge]] = 0
        new_starts[community + 1] = used

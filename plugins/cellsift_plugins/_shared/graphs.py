"""Graphs from nearest neighbours."""

import numpy as np
from numpy.typing import NDArray

from cellsift import Labels, Positions, Sparse, kernel, parallel_map, spans
from cellsift_plugins._shared.lazy import sparse

Integers = NDArray[np.int32]


def directed_graph(neighbors: Positions) -> Sparse:
    """An edge of weight 1 from each point to each that it lists."""
    count, k = neighbors.shape
    starts = np.arange(0, count * k + 1, k, dtype=np.int32)
    ends = neighbors.astype(np.int32).ravel()
    return sparse.csr_array((np.ones(count * k, np.float32), ends, starts), shape=(count, count))


def undirected_graph(neighbors: Positions) -> Sparse:
    """An edge of weight 1 wherever either point lists the other."""
    directed = directed_graph(neighbors)
    edges: Sparse = directed + directed.T
    edges.data[:] = 1
    return edges


def shared_neighbor_graph(neighbors: Positions, prune: float) -> Sparse:
    """The Jaccard overlap of every two neighbourhoods, where it is `prune` or more. No loops."""
    count, k = neighbors.shape
    lists = np.ascontiguousarray(neighbors, np.int32)
    listed_by = directed_graph(neighbors).T.tocsr()
    shared = np.arange(k + 1, dtype=np.float32)
    jaccard = shared / (2 * k - shared)
    fewest = max(1, int(np.searchsorted(jaccard, np.float32(prune))))
    reach = np.diff(listed_by.indptr)[lists].sum(axis=1).clip(max=count)

    def overlaps(rows: slice) -> Sparse:
        ends, sizes = np.empty((2, reach[rows].sum() + 1), np.int32)
        starts = np.zeros(rows.stop - rows.start + 1, np.int32)
        tally, met = np.zeros((2, count + 1), np.int32)
        by_point = listed_by.indptr, listed_by.indices, tally, met
        _count_shared(lists[rows], rows.start, *by_point, fewest, starts, ends, sizes)
        arrays = jaccard[sizes[: starts[-1]]], ends[: starts[-1]].copy(), starts
        return sparse.csr_array(arrays, shape=(len(starts) - 1, count))

    return sparse.vstack(list(parallel_map(overlaps, spans(count, 1024))), format="csr")


@kernel
def _count_shared(
    lists: Integers,
    first_point: int,
    lister_starts: Integers,
    listers: Integers,
    tally: Integers,
    met: Integers,
    fewest: int,
    starts: Integers,
    ends: Integers,
    sizes: Integers,
) -> None:
    """Fill CSR arrays with the other points that share `fewest` neighbours or more, and how many."""
    used = np.uint64(0)
    for row in range(len(lists)):
        found = np.uint64(0)
        for column in range(lists.shape[1]):
            neighbor = lists[row, column]
            for entry in range(
                np.uint64(lister_starts[neighbor]), np.uint64(lister_starts[neighbor + 1])
            ):
                other = np.uint32(listers[entry])
                met[found] = other
                found += np.uint64(tally[other] == 0)
                tally[other] += 1
        tally[first_point + row] = 0
        for place in range(np.int64(found) - 1, -1, -1):
            other = np.uint32(met[place])
            ends[used], sizes[used] = other, tally[other]
            used += np.uint64(tally[other] >= fewest)
            tally[other] = 0
        starts[row + 1] = used


def absorb_singletons(graph: Sparse, labels: Labels) -> Labels:
    """A point on its own joins the community with the highest mean edge weight to it."""
    sizes = np.bincount(labels)
    labels = labels.copy()
    if sizes.max() == 1:
        return np.zeros_like(labels)
    for point in np.flatnonzero(sizes[labels] == 1):
        edges = slice(graph.indptr[point], graph.indptr[point + 1])
        weights = np.bincount(labels[graph.indices[edges]], graph.data[edges], len(sizes))
        affinity = np.where(sizes > 1, weights / np.maximum(sizes, 1), -1)
        labels[point] = np.argmax(affinity if affinity.max() > 0 else sizes)
    return np.unique(labels, return_inverse=True)[1]

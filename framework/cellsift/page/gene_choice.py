"""Which genes a report holds, when it has no room for all."""

from collections.abc import Iterator, Sequence
from itertools import chain, zip_longest

import numpy as np

from cellsift.core.arrays import Floats, Positions
from cellsift.core.genes import Genes
from cellsift.core.matrix import Matrix
from cellsift.core.parallel import parallel_map, spans
from cellsift.page.gene_values import gene_names, packed_genes, read_genes
from cellsift.page.overview import Overview
from cellsift.page.packing import Json, size_of
from cellsift.results.absent import genes_called

_GENES_IN_A_BLOCK = 200
_LEADING_MARKERS = 5
_FEWEST_BYTES_A_VALUE = 1.5
_BYTES_A_GENE = 16


def mentioned_genes(overview: Overview, genes: Genes, asked: Sequence[str]) -> Positions:
    """Those that the user asked for, and those that the page names, the most prominent first."""
    groups = overview.contents["groups"][::-1]  # from the top of the tree
    named = [group for group in groups if group["isNamed"]]

    def by_rank(lists: Iterator[list[Json]]) -> list[str]:
        return [row["gene"] for rank in zip_longest(*lists) for row in rank if row]

    places = {name: place for place, name in enumerate(gene_names(genes))}
    leading = by_rank(group["markers"][:_LEADING_MARKERS] for group in named)
    of_splits = by_rank(
        side for group in groups if group["split"] for side in group["split"]["genes"]
    )
    other_markers = by_rank(group["markers"] for group in groups)
    of_types = [
        symbol.rstrip("+-")
        for group in named
        for column in ("type_genes", "type_against")
        for symbol in str(group["type"].get(column, "")).split()
    ]
    ordered = chain(
        genes_called(genes, asked).tolist(),
        map(places.get, leading),
        chain.from_iterable(genes.places_of(list(dict.fromkeys(of_types)))),
        map(places.get, of_splits + other_markers),
    )
    return np.array([place for place in dict.fromkeys(ordered) if place is not None], np.intp)


def gene_blocks(
    overview: Overview, logged: Matrix, cells: Positions, first: Positions, room: float
) -> list[Json]:
    """As many genes as fit in `room` bytes: `first`, and then those that differ most between leaves."""
    source = logged.source
    interest = _interest(overview, len(source.genes))
    others = np.lexsort((-interest, ~source.genes.protein_coding))
    order = np.concatenate([first, others[~np.isin(others, first)]])
    order = order[np.isin(order, logged.gene_positions) & (source.cells_per_gene[order] > 0)]

    values = source.cells_per_gene[order] * len(cells) / len(source.totals)
    may_fit = order[np.cumsum(values * _FEWEST_BYTES_A_VALUE + _BYTES_A_GENE) <= room]
    by_gene = read_genes(logged, cells, may_fit)
    blocks = []
    pieces = spans(len(may_fit), min(_GENES_IN_A_BLOCK, len(may_fit) // 10))
    for block in parallel_map(lambda rows: packed_genes(by_gene[rows], may_fit[rows]), pieces):
        room -= size_of(block)
        if room < 0:
            break
        blocks.append(block)
    return blocks


def _interest(overview: Overview, count: int) -> Floats:
    """For each of the input's genes, the chi-square of its detection over the leaves."""
    sums = overview.sums
    overall = sums.detected.sum(axis=0) / sums.cells.sum()
    weighted_squares = (1 / np.maximum(sums.cells, 1)) @ sums.detected**2
    spread = weighted_squares - sums.cells.sum() * overall**2
    interest = np.zeros(count)
    interest[sums.genes] = spread / (overall * (1 - overall) + 1e-3)
    return interest

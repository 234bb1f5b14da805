"""`cellsift.report_page`: the front end, with a run packed into it."""

from collections.abc import Sequence

import numpy as np

from cellsift.core.arrays import Positions
from cellsift.core.matrix import Matrix
from cellsift.page.cell_columns import (
    cell_columns,
    packed_layout,
    packed_leaves,
    shuffled_cells,
    tier_layouts,
)
from cellsift.page.document import document
from cellsift.page.gene_choice import gene_blocks, mentioned_genes
from cellsift.page.gene_values import packed_catalogue
from cellsift.page.methods import methods
from cellsift.page.overview import Overview
from cellsift.page.packing import Json, packed_codes, size_of
from cellsift.page.shareable import redacted, shareable
from cellsift.results.absent import genes_of
from cellsift.results.result import Result

_SHARE_FOR_COLUMNS = 2 / 3
_MOST_DOTS = 150_000
"""Leaves times genes. A dot plot of further genes is made from the cells' values."""


def report_page(
    result: Result,
    expression: Matrix | None = None,
    *,
    color_by: Sequence[str] = (),
    show_genes: Sequence[str] = (),
    markers: int = 25,
    max_cells: int = 100_000,
    gene_cells: int = 30_000,
    megabytes: float = 8,
    rng: int | np.random.Generator = 0,
) -> str:
    """Make the page that the `report` stage writes: one file, which is fit to pass on.

    It names files without their folders, and holds no cell's name.

    Args:
        result: The run.
        expression: The normalised values of its clustered cells. Without them, no gene colours the map.
        color_by: Metadata columns to hold, beside those that the run used.
        show_genes: Genes to hold before any other.
        markers: How many markers to list for each cluster.
        max_cells: The map draws a random sample of this many cells.
        gene_cells: It draws at most this many when the colour is a gene.
        megabytes: The room for columns and genes.
        rng: The seed of the sample, or a generator.

    Returns:
        The page's HTML.

    Example:
        >>> cellsift.report_page(result, color_by=["batch"]).startswith("<!doctype html>")
        True
    """
    paragraph = redacted(methods(result))
    overview = Overview(shareable(result, color_by), markers)
    cells = shuffled_cells(result, np.random.default_rng(rng))[:max_cells]
    parts, listing = _columns_and_tiers(
        overview.result, cells, _SHARE_FOR_COLUMNS * megabytes * 1e6
    )
    room = megabytes * 1e6 - size_of(parts)

    genes = genes_of(result)
    mentioned = mentioned_genes(overview, genes, show_genes)
    parts["sums"] = overview.sums.packed(mentioned[: _MOST_DOTS // overview.groups.leaf_count])
    parts["catalogue"] = packed_catalogue(genes)
    parts["leaves"] = packed_leaves(overview.groups, cells)
    parts["genes"] = []
    if result.layout is not None:
        parts["layout/0"] = packed_layout(result.layout, cells)
    if expression is not None:
        logged = expression.for_testing()
        parts["genes"] = gene_blocks(overview, logged, cells[:gene_cells], mentioned, room)
        parts["detected"] = packed_codes(detected := logged.source.cells_per_gene > 0)
        listing["detectedGenes"] = detected.sum()
    about = {"methods": paragraph, "hasMap": result.layout is not None}
    parts["overview"] = overview.contents | listing | about
    return document("report.js", f"{result.run['recipe']} {result.run['id']}", parts)


def _columns_and_tiers(result: Result, cells: Positions, room: float) -> tuple[Json, Json]:
    """The parts that fit in `room` bytes, and the lists of what the page has and lacks."""
    parts: Json = {}
    listing: Json = {"columns": [], "mappedTiers": [], "leftOut": []}

    def admit(key: str, name: str, packed: object) -> bool:
        nonlocal room
        if (size := size_of(packed)) > room:
            listing["leftOut"].append(name)
            return False
        parts[key] = packed
        room -= size
        return True

    for column in cell_columns(result):
        if admit(f"column/{len(listing['columns'])}", column.name, column.packed(cells)):
            listing["columns"].append(column.heading())
    for tier, layout in tier_layouts(result).items():
        if admit(f"layout/{tier}", f"the maps of tier {tier}", packed_layout(layout, cells)):
            listing["mappedTiers"].append(tier)
    return parts, listing

"""Two sets of cells from the page, as a call to `differential`."""

from dataclasses import replace

import numpy as np

from cellsift.commands.differential import differential
from cellsift.core.arrays import Mask, Table
from cellsift.core.cells import Cells
from cellsift.core.errors import InputError
from cellsift.core.tree import ROOT
from cellsift.page.gene_values import gene_names
from cellsift.page.packing import Json, packed_table
from cellsift.results.absent import genes_of
from cellsift.results.result import Result

_SIDE = "side of the comparison"
_LEFT_OUT = "^(symbol|group|(cells|samples)_.*)$"


def compared(result: Result, cells: Cells, a: Mask, b: Mask, are_conditions: bool) -> Json:
    """The masks are of the input's cells."""
    test = _as_conditions if are_conditions else differential
    genes = test(result, a, b, data=cells)
    sizes = genes.attrs["comparisons"][0]
    samples = [sizes[side] for side in ("samples_group", "samples_versus") if side in sizes]
    names = dict(zip(result.genes.index, gene_names(genes_of(result)), strict=True))
    table = genes.drop(columns=genes.filter(regex=_LEFT_OUT).columns)
    table["gene"] = table["gene"].map(names)
    return packed_table(table) | {"notices": genes.attrs["notices"], "samples": samples or None}


def _as_conditions(result: Result, a: Mask, b: Mask, *, data: Cells) -> Table:
    """As `de --by` does it: on the samples' sums, wherever there are replicates."""
    if (a & b).any():
        raise InputError("choose two different values.")
    metadata = result.metadata.assign(**{_SIDE: np.select([a, b], ["A", "B"], "neither")})
    return differential(
        replace(result, metadata=metadata), "A", "B", by=_SIDE, within=ROOT, data=data
    )

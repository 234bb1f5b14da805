"""Two sets of cells from the page, as a call to `differential`."""

from dataclasses import replace

import numpy as np

from cellsift.app.replies import Asked
from cellsift.commands.differential import differential
from cellsift.core.arrays import Mask, Table
from cellsift.core.cells import Cells
from cellsift.core.errors import InputError
from cellsift.core.tree import ROOT
from cellsift.page.gene_values import gene_names
from cellsift.page.packing import Json, packed_table
from cellsift.results.absent import genes_of
from cellsift.results.result import Result

_SIDE = "condition (A or B)"
_LEADING = ("gene", "log2fc", "share_group", "share_versus")
_LEFT_OUT = "^(symbol|group|(cells|samples)_.*)$"


class Conditions(Asked):
    """Marks a comparison whose sides are conditions."""

    sample_key: str | None = None
    """The column of samples or donors, if it is not the run's."""


def compared(
    result: Result, cells: Cells, a: Mask, b: Mask, conditions: Conditions | None = None
) -> Json:
    """The masks are of the input's cells."""
    if conditions:
        genes = _as_conditions(result, cells, a, b, conditions.sample_key)
    else:
        genes = differential(result, a, b, data=cells)
    sizes = genes.attrs["comparisons"][0]
    samples = [sizes[side] for side in ("samples_group", "samples_versus") if side in sizes]
    names = dict(zip(result.genes.index, gene_names(genes_of(result)), strict=True))
    table = genes.drop(columns=genes.filter(regex=_LEFT_OUT).columns)
    table = table.filter(list(dict.fromkeys([*_LEADING, *table.columns])))
    table["gene"] = table["gene"].map(names)
    return packed_table(table) | {"notices": genes.attrs["notices"], "samples": samples or None}


def _as_conditions(result: Result, cells: Cells, a: Mask, b: Mask, samples: str | None) -> Table:
    """As `de --by` does it: on the samples' sums, wherever there are replicates."""
    if (a & b).any():
        raise InputError("choose two different values.")
    metadata = result.metadata.assign(**{_SIDE: np.select([a, b], ["A", "B"], "neither")})
    sided = replace(result, metadata=metadata)
    return differential(sided, "A", "B", by=_SIDE, within=ROOT, sample_key=samples, data=cells)

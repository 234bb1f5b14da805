"""`cellsift.expression`: chosen genes in every cell of a stored run."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from cellsift.commands.stored import Run, logged_values
from cellsift.core.arrays import Table
from cellsift.core.parallel import workers
from cellsift.results.absent import genes_called, genes_of
from cellsift.results.reopen import cells_of, opened


def expression(run: Run, genes: str | Sequence[str], *, data: Any = None) -> Table:
    """Read some genes from a run's input, normalised as the run's were.

    Args:
        run: A result, or a run folder.
        genes: Genes by any of their names: the input's, a symbol old or new, or an Ensembl id.
        data: The run's input, if it was an AnnData or has moved.

    Returns:
        A row for each input cell and a column for each gene, under the name that was asked for.
        Cells without a cluster have NaN. `attrs["scale"]` is `log2` or `ln`.

    Example:
        >>> cellsift.expression(result, ["gene1", "gene2"], data=adata).shape
        (400, 2)
    """
    result = opened(run)
    names = [genes] if isinstance(genes, str) else list(genes)
    places, placed = genes_called(genes_of(result), names), result.cluster_codes >= 0
    with workers():
        cells = cells_of(result, data)
        wanted = result.genes["kept"].to_numpy(copy=True)
        wanted[places] = True
        logged = logged_values(result, cells, wanted)
        columns = pd.Index(logged.gene_positions).get_indexer(pd.Index(places))
        values = np.zeros((len(placed), len(names)), np.float32)
        values[np.ix_(placed, columns >= 0)] = logged.take(genes=columns[columns >= 0]).dense()
    values[~placed] = np.nan
    table = pd.DataFrame(values, result.metadata.index, names)
    table.attrs["scale"] = logged.scale
    return table

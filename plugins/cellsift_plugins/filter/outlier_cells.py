import numpy as np
from pydantic import Field

from cellsift import Filter, Keep, Matrix, Notes


class OutlierCells(Filter):
    """Drops cells that express few genes, as ICGS2's outlier removal does."""

    name = "outlier_cells"

    min_genes: int = Field(500, ge=1)
    """A cell needs this many expressed genes."""
    cutoff: float = Field(1, ge=0)
    """A gene is expressed in a cell above this normalised value."""

    def run(self, expression: Matrix, notes: Notes) -> Keep:
        above = expression.for_testing().map_blocks(
            lambda block, _: (block > self.cutoff).sum(axis=1)
        )
        kept = np.concatenate(list(above)) >= self.min_genes
        if kept.sum() < 4:
            notes.notice(f"Hardly any cell expresses {self.min_genes} genes, so all were kept.")
            return Keep()
        return Keep(cells=kept, reason="few_genes")

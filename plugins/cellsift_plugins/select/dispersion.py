import numpy as np
from pydantic import Field

from cellsift import Matrix, Positions, Selector


class Dispersion(Selector):
    """The genes with the highest variance over mean, as in ICGS2's sampling.

    Ribosomal, mitochondrial and immunoglobulin genes are left out, as are those in under five cells.
    """

    name = "dispersion"

    genes: int = Field(500, ge=2)
    """How many genes to keep."""

    def run(self, expression: Matrix) -> Positions:
        mean, variance = expression.for_testing().gene_moments()
        usable = ~expression.genes.of_type("ribosomal", "mitochondrial", "immunoglobulin")
        usable &= expression.cells_per_gene() >= 5
        return np.lexsort((-variance / np.maximum(mean, 1e-12), ~usable))[
            : min(self.genes, usable.sum() or self.genes)
        ]

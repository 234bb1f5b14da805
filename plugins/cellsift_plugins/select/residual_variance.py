import numpy as np
from pydantic import Field

from cellsift import Matrix, Positions, Selector


class ResidualVariance(Selector):
    """The genes whose normalised values vary most. Made for residuals; it takes logged values too."""

    name = "residual_variance"

    genes: int = Field(3000, ge=2)
    """How many genes to keep."""

    def run(self, expression: Matrix) -> Positions:
        _, variances = expression.gene_moments()
        return np.argsort(-variances, kind="stable")[: self.genes]

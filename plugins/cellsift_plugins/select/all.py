import numpy as np

from cellsift import Matrix, Positions, Selector


class AllGenes(Selector):
    """Every gene that the filters kept."""

    name = "all"

    def run(self, expression: Matrix) -> Positions:
        return np.arange(expression.n_genes)

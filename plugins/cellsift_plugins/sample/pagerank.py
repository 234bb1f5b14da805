import numpy as np
from pydantic import Field

from cellsift import Floats, Matrix, NeighborSearch, Positions, Sampler, Selector, use


class PageRank(Sampler):
    """The cells with the highest PageRank in a graph of nearest neighbours by angle."""

    name = "pagerank"

    size: int = Field(2500, ge=10)
    """How many cells to keep."""
    select: Selector = use("dispersion")
    """The genes on which cells are compared."""
    neighbors: NeighborSearch = use("approximate")
    """How neighbours are found."""
    k: int = Field(10, ge=2)
    """Neighbours per cell, itself included."""
    damping: float = Field(0.85, gt=0, le=0.99)
    """The chance that the walk follows an edge."""

    def run(self, expression: Matrix, rng: np.random.Generator) -> Positions:
        if expression.n_cells <= self.size:
            return np.arange(expression.n_cells)
        return np.argsort(-self.scores(expression, rng), kind="stable")[: self.size]

    def points(self, expression: Matrix, rng: np.random.Generator) -> Floats:
        return expression.take(genes=self.select(expression=expression, rng=rng)).dense()

    def scores(self, expression: Matrix, rng: np.random.Generator) -> Floats:
        from cellsift_plugins.numerics.graphs import pagerank, undirected_graph
        from cellsift_plugins.numerics.vectors import unit_rows

        points = unit_rows(self.points(expression, rng))
        found = self.neighbors(points=points, k=min(self.k, len(points)), rng=rng)
        return pagerank(undirected_graph(found.positions), self.damping)


class LouvainPageRank(PageRank):
    """ICGS2's sampler: Louvain communities thin a large input, and PageRank chooses among the rest."""

    name = "louvain_pagerank"

    louvain_above: int = Field(15_000, ge=10)
    """Smaller inputs go straight to PageRank."""

    def run(self, expression: Matrix, rng: np.random.Generator) -> Positions:
        from cellsift_plugins.numerics.graphs import undirected_graph
        from cellsift_plugins.numerics.louvain import louvain
        from cellsift_plugins.numerics.sampling import in_turn, remoteness

        if expression.n_cells <= max(self.louvain_above, 4 * self.size):
            return super().run(expression, rng)
        points = self.points(expression, rng)
        found = self.neighbors(points=points, k=self.k, rng=rng)
        communities, _ = louvain(undirected_graph(found.positions[:, 1:]), 1, rng, levels=1)
        central = in_turn(communities, remoteness(points, communities), 4 * self.size)
        del points
        scores = self.scores(expression.take(central), rng)
        return central[in_turn(communities[central], -scores, self.size)]

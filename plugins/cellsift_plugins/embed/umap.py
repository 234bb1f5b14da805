import numpy as np
from pydantic import Field

from cellsift import (
    Clusters,
    Embedder,
    Floats,
    Labels,
    Matrix,
    NeighborSearch,
    Positions,
    Selector,
    Table,
    use,
)
from cellsift_plugins._shared.cell_space import fuzzy_graph, marker_components
from cellsift_plugins._shared.groups import subsample
from cellsift_plugins._shared.pca import truncated_svd
from cellsift_plugins.embed import _umap as umap

_FEWEST_IN_A_NODE = 10


class Umap(Embedder):
    """UMAP of the recipe's embedding, if that holds every cell, or else of principal components.

    The components are those of the markers and the variable genes. Once batches have been removed,
    each batch is centred within each cluster. Gives `X_umap`.
    """

    name = "umap"

    k: int = Field(15, ge=3)
    """How many neighbours each cell has. Larger keeps more of the broad structure."""
    min_dist: float = Field(0.4, ge=0, le=1)
    """Larger spreads a cluster's cells out more."""
    epochs: int = Field(200, ge=10)
    """Rounds of optimisation."""
    components: int = Field(30, ge=2)
    """How many principal components."""
    landmarks: int = Field(10_000, ge=100)
    """With more cells, about this many are laid out, and the rest placed among their nearest."""
    nodes: bool = False
    """Also give each split node of the tree its own UMAP, in `X_umap_tier1` and so on."""
    select: Selector = use("dispersion", genes=500)
    """How the variable genes are chosen."""
    neighbors: NeighborSearch = use("approximate")
    """How neighbours are found."""

    def run(
        self,
        expression: Matrix,
        clusters: Clusters,
        rng: np.random.Generator,
        points: Floats | None = None,
        markers: Table | None = None,
        removed_batch: Labels | None = None,
    ) -> dict[str, Floats]:
        def components(cells: Positions) -> Floats:
            logged, labels = expression.for_testing().take(cells), clusters.labels[cells]
            batch = None if removed_batch is None else removed_batch[cells]
            return marker_components(
                logged, labels, markers, batch, self.select, self.components, rng
            )

        points = components(np.arange(expression.n_cells)) if points is None else points
        layouts = {"X_umap": self._layout(points, clusters.labels, rng)}
        paths = clusters.leaves() if self.nodes else []
        for node in sorted({path[:tier] for path in paths for tier in range(1, len(path))}):
            under = [n for n, path in enumerate(paths) if path[: len(node)] == node]
            cells = np.flatnonzero(np.isin(clusters.labels, under))
            if len(cells) >= _FEWEST_IN_A_NODE:
                empty = np.full((expression.n_cells, 2), np.nan)
                tier = layouts.setdefault(f"X_umap_tier{len(node)}", empty)
                tier[cells] = self._layout(components(cells), clusters.labels[cells], rng)
        return layouts

    def _layout(self, points: Floats, labels: Labels, rng: np.random.Generator) -> Floats:
        points = np.asarray(points - points.mean(axis=0), np.float32)
        if len(points) < 3 or points.shape[1] < 2:
            return np.column_stack([points[:, 0], points[:, -1]])
        chosen = _sample(labels, self.landmarks, rng)
        landmarks = points[chosen]
        neighbors = self.neighbors(points=landmarks, k=min(self.k, len(chosen)), rng=rng)
        start = truncated_svd(landmarks, 2).scores
        places = umap.layout(fuzzy_graph(neighbors), start, self.min_dist, self.epochs, rng)
        return umap.extended(points, labels, chosen, neighbors, places)


def _sample(labels: Labels, size: int, rng: np.random.Generator) -> Positions:
    """About `size` cells at random, and enough more that no small cluster is lost."""
    return np.union1d(rng.permutation(len(labels))[:size], subsample(labels, 50, rng))

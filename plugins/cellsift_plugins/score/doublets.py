from collections.abc import Iterator

import numpy as np
from pydantic import Field

from cellsift import (
    CellScorer,
    Floats,
    Mask,
    Matrix,
    Notes,
    OnePopulation,
    Positions,
    Reducer,
    Selector,
    Table,
    parallel_map,
    use,
)
from cellsift_plugins._shared.lazy import Series, pd
from cellsift_plugins._shared.own_genes import have_genes_of_their_own
from cellsift_plugins._shared.quality import sample_groups
from cellsift_plugins.score._doublet_model import Pairing, doublet_probabilities
from cellsift_plugins.score._doublet_space import DoubletSpace

_FEWEST_CELLS = 50
_FIT_CELLS = 5000
_CALL = 0.5
_SUSPECT = 0.2
"""Cells above this score are searched together for genes of their own."""


class Doublets(CellScorer):
    """Each cell's `doublet_score`, from 0 to 1, and the call `doublet`. It removes no cell.

    Within each sample, pairs of cells are added up and placed in the run's embedding. A classifier
    learns to tell them from the real cells by their neighbours and depth. The score is the
    probability of a doublet at the expected rate. Two cells of one type are seldom found. A sample
    of under 50 cells gets no score.

    Reference: Wolock et al. 2019, Cell Systems 8, 281 (Scrublet). Germain et al. 2021,
    F1000Research 10, 979 (scDblFinder).
    """

    name = "doublets"

    rate_per_1000: float = Field(0.008, gt=0, lt=0.5)
    """The expected fraction of doublets for each 1,000 cells of a sample, as for 10x Chromium. It
    is held between 2% and 15%."""
    reference_cells: int = Field(3000, ge=100)
    """Each cell is compared with at most this many of its sample, and as many simulated doublets."""
    doublet_genes: Selector = use("excess_variance", genes=1500)
    """The genes of an embedding of its own, where the run has made none."""
    doublet_embedding: Reducer = use("pca", rank=20, components=20)
    """The reduction that makes it."""

    def run(
        self,
        counts: Matrix,
        expression: Matrix,
        rng: np.random.Generator,
        notes: Notes,
        samples: Series | None = None,
        selected: Matrix | None = None,
        points: Floats | None = None,
    ) -> Table:
        logged = expression.for_testing()
        score = np.full(counts.n_cells, np.nan)
        space = self._space(logged, selected, points, rng)
        if space:
            groups = sample_groups(samples, counts.n_cells).values()
            large = [cells for cells in groups if len(cells) >= _FEWEST_CELLS]
            for cells, found in zip(large, self._scores(logged, space, large, rng), strict=True):
                score[cells] = found
        if space and (unscored := np.isnan(score).sum()):
            notes.notice(
                f"{unscored:,} cells were not checked for doublets: their samples have under "
                f"{_FEWEST_CELLS} cells."
            )
        # A type too rare to have an axis of its own can look like a blend of others.
        suspects, others = np.flatnonzero(score > _SUSPECT), np.flatnonzero(score <= _SUSPECT)
        spared = suspects[have_genes_of_their_own(counts, suspects, others, min_fraction=0.003)]
        score[spared] = np.minimum(score[spared], _CALL)
        called: Mask = score > _CALL
        return pd.DataFrame({"doublet_score": score.round(4), "doublet": called})

    def _scores(
        self,
        logged: Matrix,
        space: DoubletSpace,
        samples: list[Positions],
        rng: np.random.Generator,
    ) -> Iterator[Floats]:
        placed = space.place_all(logged)

        def scores(task: tuple[Positions, Pairing]) -> Floats:
            cells, pairing = task
            rate = float(np.clip(self.rate_per_1000 * len(cells) / 1000, 0.02, 0.15))
            return doublet_probabilities(
                logged.take(cells), placed.take(cells), space, rate, pairing
            )

        pairings = [Pairing.draw(len(cells), self.reference_cells, rng) for cells in samples]
        return parallel_map(scores, zip(samples, pairings, strict=True))

    def _space(
        self,
        logged: Matrix,
        selected: Matrix | None,
        points: Floats | None,
        rng: np.random.Generator,
    ) -> DoubletSpace | None:
        if selected is not None and points is not None:
            cells = np.isin(logged.cell_positions, selected.cell_positions)
            genes = np.isin(logged.gene_positions, selected.gene_positions)
            return DoubletSpace.of(logged.take(cells, genes), points)
        some = logged.take(np.sort(rng.permutation(logged.n_cells)[:_FIT_CELLS]))
        try:
            selected = some.take(genes=self.doublet_genes(expression=some, rng=rng))
            embedding = self.doublet_embedding(selected=selected, expression=some, rng=rng)
        except OnePopulation:
            return None
        return DoubletSpace.of(selected, embedding.coordinates)

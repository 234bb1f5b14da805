import numpy as np
from pydantic import Field

from cellsift import Clusters, Labels, Matrix, Notes, OnePopulation, Refiner


class RealSplits(Refiner):
    """Keeps only the splits that one population would not give, however they were found.

    The clusters are put in a binary tree. From the top, each split must explain more variance than
    any direction does in a simulated single population with the same genes, depths and batches.
    Below a split that fails, the clusters are merged.
    """

    name = "real_splits"

    alpha: float = Field(0.05, gt=0, lt=1)
    """The chance of any false split. Each gets a part of it in proportion to its cells."""

    def run(
        self,
        selected: Matrix,
        clusters: Clusters,
        rng: np.random.Generator,
        notes: Notes,
        removed_batch: Labels | None = None,
    ) -> Clusters:
        import pandas as pd

        from cellsift_plugins.numerics import split_test

        if clusters.count == 1:
            return clusters
        test = split_test.SplitTest(selected, removed_batch)
        target, nulls, p_values = (
            np.arange(clusters.count),
            np.full(clusters.count, np.inf),
            np.ones(clusters.count),
        )
        rows = []
        for left, right, squares in test.splits_from_the_top(clusters.labels):
            both = left + right
            if target[left[0]] == target[right[0]]:
                continue
            cells = np.isin(clusters.labels, both)
            # A part's null is no higher than the whole's, so a clear split needs no new simulation.
            if squares < 2 * nulls[left[0]]:
                nulls[both] = test.null_squares(cells, rng)
            p = split_test.split_p(squares, nulls[left[0]], int(cells.sum()), selected.n_genes)
            real = p < self.alpha * cells.sum() / selected.source.rows.shape[0]
            rows.append(
                (
                    clusters.sizes[left].sum(),
                    clusters.sizes[right].sum(),
                    squares,
                    nulls[left[0]],
                    p,
                    real,
                )
            )
            if real:
                p_values[both] = p
            else:
                target[both] = min(both)
        notes.table(
            "splits",
            pd.DataFrame(
                rows, columns=["left_cells", "right_cells", "squares", "null", "p", "real"]
            ),
        )
        if not rows[0][-1]:
            raise OnePopulation(
                f"its best split is no more than one population would give (p = {rows[0][-2]:.2g})"
            )
        return Clusters(target[clusters.labels], evidence={"split_p": p_values})

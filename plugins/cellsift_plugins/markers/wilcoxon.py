from functools import partial
from typing import Literal

import numpy as np
from pydantic import Field

from cellsift import Clusters, MarkerTest, Matrix, Profiles, Table
from cellsift_plugins._shared import rank_sums
from cellsift_plugins._shared.effects import GroupExpression, effect_size
from cellsift_plugins._shared.groups import subsample
from cellsift_plugins._shared.lazy import pd
from cellsift_plugins._shared.p_values import normal_p


class Wilcoxon(MarkerTest):
    """Each cluster against the rest by the rank-sum test, with Seurat 4's statistics.

    Fold changes and detection are those of all cells. `z` is the test's, and `p_adjusted` is
    Bonferroni's, over all the genes.
    """

    name = "wilcoxon"

    min_log2fc: float = Field(0.25, ge=0)
    """A marker's minimum log2 fold change over the other cells."""
    min_share: float = Field(0.1, ge=0, le=1)
    """A marker is detected in at least this fraction of the cells, in its cluster or in the rest
    (Seurat's `min.pct`)."""
    max_p: float = Field(0.01, gt=0, le=1)
    """A marker's maximum p-value, before adjustment."""
    top: int | None = Field(100, ge=1)
    """The most markers for a cluster."""
    max_cells: int = Field(2000, ge=3)
    """In the test, a larger cluster is represented by a random sample of this many cells."""
    rank_by: Literal["effect", "z"] = "effect"
    """The `score`: the log2 fold change times the gain in detection, or the test's z, which favours
    abundant genes such as ribosomal ones."""

    def run(
        self,
        expression: Matrix,
        clusters: Clusters,
        rng: np.random.Generator,
        profiles: Profiles | None = None,
    ) -> Table:
        logged = expression.for_testing()
        if profiles is not None and np.array_equal(profiles.gene_positions, logged.gene_positions):
            inside = GroupExpression.of_profiles(profiles)
        else:
            inside = GroupExpression.of(logged, clusters.labels, clusters.count)
        outside = inside.rest()
        log2fc = inside.log2_mean - outside.log2_mean
        pct = inside.pct, outside.pct
        candidates = rank_sums.passes_prefilter(log2fc, pct, self.min_log2fc, self.min_share)
        candidates &= outside.sizes > 0

        tested = np.flatnonzero(candidates.any(axis=0))
        cells = subsample(clusters.labels, self.max_cells, rng)
        labels = clusters.labels[cells]
        detected = np.minimum(clusters.sizes, self.max_cells) @ inside.pct[:, tested]
        batches = rank_sums.gene_batches(logged.take(cells, tested), detected)
        scores = list(
            map(partial(rank_sums.one_against_rest, labels=labels, count=clusters.count), batches)
        )
        z = np.zeros(candidates.shape)
        if scores:
            z[:, tested] = np.hstack(scores)

        cluster, gene = np.nonzero(candidates & (z > 0))
        p = normal_p(z[cluster, gene])
        score = z if self.rank_by == "z" else effect_size(log2fc, *pct)
        table = pd.DataFrame(
            {
                "cluster": cluster,
                "gene": logged.genes.names[gene],
                "score": score[cluster, gene],
                "log2fc": log2fc[cluster, gene],
                "share_in": pct[0][cluster, gene],
                "share_out": pct[1][cluster, gene],
                "z": z[cluster, gene],
                "p": p,
                "p_adjusted": np.minimum(p * logged.n_genes, 1),
            }
        )
        table = table[p <= self.max_p].sort_values(["cluster", "score"], ascending=[True, False])
        return table.groupby("cluster").head(self.top) if self.top else table

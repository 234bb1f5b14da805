from typing import Any

import numpy as np
from pydantic import Field

from cellsift import Clusters, Floats, MarkerTest, Matrix, Profiles, Table
from cellsift_plugins._shared.effects import effect_size
from cellsift_plugins._shared.lazy import pd, special
from cellsift_plugins._shared.profiles import profiles_of


class EffectSize(MarkerTest):
    """Each cluster against all other cells, ranked by the size of the difference.

    `score` is the log2 fold change times the gain in the fraction of cells that detect the gene,
    so a gene that is on in the cluster and off elsewhere leads. `p` is Welch's, and `p_adjusted`
    Bonferroni's. It uses the sums of a `profile` step if there is one, and else reads the matrix.
    """

    name = "effect_size"
    needs_any = ("expression", "profiles")

    min_log2fc: float = Field(0.25, ge=0)
    """A marker's mean is higher in its cluster by at least this log2 fold change."""
    min_pct: float = Field(0.1, ge=0, le=1)
    """A marker is detected in at least this fraction of its cluster's cells."""
    max_p: float = Field(0.01, gt=0, le=1)
    """A marker's unadjusted p-value is at most this."""
    top: int | None = Field(100, ge=1)
    """The most markers for a cluster."""

    def run(
        self,
        clusters: Clusters,
        profiles: Profiles | None = None,
        expression: Matrix | None = None,
    ) -> Table:
        if profiles is None:
            assert expression is not None
            profiles = profiles_of(expression, clusters)
        everyone = profiles.merged(np.zeros(clusters.count, np.intp))
        found = [self._markers(profiles, everyone, cluster) for cluster in range(clusters.count)]
        return pd.DataFrame(
            {name: np.concatenate([each[name] for each in found]) for name in found[0]}
        )

    def _markers(self, profiles: Profiles, everyone: Profiles, cluster: int) -> dict[str, Any]:
        """The columns of one cluster's rows."""
        sizes = np.array([profiles.cells[cluster], everyone.cells[0] - profiles.cells[cluster]])
        genes = np.flatnonzero(profiles.detected[cluster] / max(sizes[0], 1) >= self.min_pct)

        def side_means(table: str) -> Floats:
            """Inside the cluster, and outside it."""
            inside = getattr(profiles, table)[cluster, genes]
            sides = np.array([inside, getattr(everyone, table)[0, genes] - inside])
            means: Floats = np.maximum(sides, 0) / np.maximum(sizes, 1)[:, None]
            return means

        pct_in, pct_out = side_means("detected")
        log2_in, log2_out = np.log2(side_means("linear") + 1)
        log2fc, means = log2_in - log2_out, side_means("sums")
        is_higher = (log2fc >= self.min_log2fc) & (means[0] > means[1])
        p = np.full(len(genes), np.inf)
        p[is_higher] = _welch_p(means[:, is_higher], side_means("squares")[:, is_higher], sizes)
        score = effect_size(log2fc, pct_in, pct_out)
        passing = np.flatnonzero(p <= self.max_p)
        best = passing[np.argsort(-score[passing], kind="stable")][: self.top]
        return {
            "cluster": np.full(len(best), cluster),
            "gene": profiles.genes.names[genes[best]],
            "score": score[best],
            "log2fc": log2fc[best],
            "share_in": pct_in[best],
            "share_out": pct_out[best],
            "p": p[best],
            "p_adjusted": np.minimum(p[best] * len(profiles.genes), 1),
        }


def _welch_p(means: Floats, squares: Floats, sizes: Floats) -> Floats:
    """Two-sided, from each side's means and mean squares. A side of one cell gives 1."""
    if sizes.min() < 2:
        return np.ones(means.shape[1])
    side_df = (sizes - 1)[:, None]
    squared_errors = np.maximum(squares - means**2, 1e-12) / side_df
    total = squared_errors.sum(axis=0)
    degrees_of_freedom = total**2 / (squared_errors**2 / side_df).sum(axis=0)
    t = (means[0] - means[1]) / np.sqrt(total)
    p: Floats = 2 * special.stdtr(degrees_of_freedom, -np.abs(t))
    return p

import numpy as np
from pydantic import FilePath

from cellsift import CellScorer, Floats, Mask, Matrix, Table
from cellsift_plugins._shared.cell_cycle import G2M_GENES, S_GENES
from cellsift_plugins._shared.gene_lists import listed_in
from cellsift_plugins._shared.lazy import pd

_PHASES = np.array(["G1", "S", "G2M"], object)
_BINS = 25
_FEWEST_GENES = 10
_CELLS_FOR_MEANS = 10_000


class CellCycle(CellScorer):
    """Each cell's `phase`, G1, S or G2M, from `s_score` and `g2m_score`, as in Seurat and scanpy.

    A score is the mean of the phase's genes, less that of genes of like abundance. All of those are
    used, where scanpy draws some at random. Among resting cells both scores are near 0, so many are
    called S or G2M by chance. With under ten genes of either list, it gives nothing.

    Reference: Tirosh et al. 2016, Science 352, 189.
    """

    name = "cell_cycle"

    s_genes: FilePath | None = None
    """Your own list, in place of Tirosh's 43, which serve for human and mouse."""
    g2m_genes: FilePath | None = None
    """Likewise, in place of the 54."""

    def run(self, expression: Matrix) -> Table:
        logged, genes = expression.for_testing(), expression.genes
        lists = [
            listed_in(path, genes) if path else genes.among(built_in)
            for path, built_in in ((self.s_genes, S_GENES), (self.g2m_genes, G2M_GENES))
        ]
        if min(map(np.count_nonzero, lists)) < (1 if self.s_genes else _FEWEST_GENES):
            return pd.DataFrame(index=range(expression.n_cells))
        some = np.arange(0, logged.n_cells, logged.n_cells // _CELLS_FOR_MEANS + 1)
        bins = _abundance_bins(logged.take(some))
        s, g2m = logged.project(np.column_stack([_weights(each, bins) for each in lists])).T
        phase = _PHASES[np.where(np.maximum(s, g2m) < 0, 0, np.where(g2m > s, 2, 1))]
        return pd.DataFrame({"phase": phase, "s_score": s.round(3), "g2m_score": g2m.round(3)})


def _abundance_bins(logged: Matrix) -> Floats:
    """Bins of equal size over the input's genes, of which any that a filter dropped are the lowest."""
    everyone = len(logged.source.genes)
    ranks = pd.Series(logged.gene_moments()[0]).rank(method="min") + everyone - logged.n_genes
    return np.asarray(ranks // max(round(everyone / (_BINS - 1)), 1))


def _weights(listed: Mask, bins: Floats) -> Floats:
    """Each bin that holds a listed gene counts alike as the control."""
    control = np.isin(bins, bins[listed]) & ~listed
    _, which, sizes = np.unique(bins, return_inverse=True, return_counts=True)
    weights = control / sizes[which]
    return np.asarray(listed / listed.sum() - weights / max(weights.sum(), 1e-30), np.float32)

from typing import NamedTuple

import numpy as np
from pydantic import Field

from cellsift import Embedding, Floats, Matrix, Notes, OnePopulation, Rank, Reducer, Sparse, use
from cellsift_plugins._shared.gene_lists import identity_weights
from cellsift_plugins._shared.pca import top_variance, truncated_svd

_CLIP = 10
_LARGE = 500
_NO_SIGNAL = "no component stands above noise"


class Pca(Reducer):
    """Principal components of the centred values."""

    name = "pca"

    rank: Rank = use("top_gains")
    """Which components to keep: a stage, or a number. If that leaves under three, the first two."""
    components: int = Field(50, ge=2)
    """How many are computed for `rank` to choose from; at most half the number of cells."""
    spare: int = Field(0, ge=0)
    """Keep this many more than `rank` does. A rare type's component can lie among those of noise."""
    scale: bool = False
    """Give each gene a variance of 1, and clip it at 10, so that scarce markers count in full."""
    favour_identity: bool = False
    """Give a third of the weight to noncoding, ribosomal and mitochondrial genes, and to those of sex,
    the cell cycle, interferon and stress. Types then stand out more than donors do. It needs the
    names of human or mouse genes."""
    signal: Rank | None = None
    """A test against noise. If the first component fails it, the cells are one population."""
    fit_cells: int = Field(20_000, ge=100)
    """With more cells, the axes are fitted to a random sample and all cells are projected."""

    def run(self, selected: Matrix, rng: np.random.Generator, notes: Notes) -> Embedding:
        count = min(self.components, round(selected.n_cells / 2), selected.n_genes)
        if count < 2 or selected.n_cells < 6:
            raise OnePopulation("too few cells or genes for PCA")
        fitted = selected
        if selected.n_cells > self.fit_cells:
            fitted = selected.take(
                np.sort(rng.choice(selected.n_cells, self.fit_cells, replace=False))
            )
        values = fitted.dense()
        values -= (centre := values.mean(axis=0, dtype=np.float64).astype(np.float32))
        if not (values[0].any() or values.any()):
            raise OnePopulation("the cells are identical")
        scaling = _Scaling.fit(values) if self.scale else None
        if scaling:
            scaling.apply(values)
        weights = np.ones(selected.n_genes, np.float32)
        if self.favour_identity:
            weights = identity_weights(selected.genes)
            values *= weights
        # Most nodes of a tree are noise, and the first component alone is much quicker to find.
        has_own_test = self.signal not in (None, self.rank)
        tests_first = has_own_test and min(values.shape) > _LARGE
        if tests_first:
            self._require_signal(values, np.array([top_variance(values)]), rng, notes)
        scores, squares, loadings = truncated_svd(values, count)

        spectrum = squares / (len(values) - 1)
        notes.record(variances=spectrum.astype(float).round(4))
        if has_own_test and not tests_first:
            self._require_signal(values, spectrum[:1], rng, notes)
        kept = self.rank(values=values, spectrum=spectrum, rng=rng, notes=notes)
        if self.signal == self.rank and not len(kept):
            raise OnePopulation(_NO_SIGNAL)
        following = kept.max(initial=-1) + 1 + np.arange(self.spare)
        kept = np.append(kept[kept < min(values.shape)], following[following < count])
        kept = kept if len(kept) > 2 else np.arange(2)
        if kept[-1] >= count:
            scores, _, loadings = truncated_svd(values, kept[-1] + 1)
        notes.record(components=kept + 1)

        axes = np.ascontiguousarray((loadings[kept] * weights).T)
        if fitted is selected:
            return Embedding(scores[:, kept], axes.T)
        del values
        if scaling:
            return Embedding(scaling.project(selected, centre, axes), axes.T)
        return Embedding(selected.project(axes) - centre @ axes, axes.T)

    def _require_signal(
        self, values: Floats, first: Floats, rng: np.random.Generator, notes: Notes
    ) -> None:
        if self.signal and not len(
            self.signal(values=values, spectrum=first, rng=rng, notes=notes)
        ):
            raise OnePopulation(_NO_SIGNAL)


class _Scaling(NamedTuple):
    """Standardises centred values."""

    deviations: Floats

    @classmethod
    def fit(cls, centred: Floats) -> "_Scaling":
        deviations = np.sqrt(np.einsum("ij,ij->j", centred, centred) / (len(centred) - 1))
        return cls(np.where(deviations > 0, deviations, 1))

    def apply(self, centred: Floats) -> None:
        centred /= self.deviations
        np.minimum(centred, _CLIP, out=centred)
        centred -= centred.mean(axis=0)

    def project(self, selected: Matrix, centre: Floats, axes: Floats) -> Floats:
        """The scores of any cells, without making them dense."""
        ceilings = centre + _CLIP * self.deviations
        weights = axes / self.deviations[:, None]

        def project(block: Sparse, _: slice) -> Floats:
            block.data = np.minimum(block.data, ceilings[block.indices])
            return np.asarray(block @ weights)

        scores = np.concatenate(list(selected.map_blocks(project)))
        return np.asarray(scores - scores.mean(axis=0))

"""An embedding of new cells in which those that the reference cannot explain stand out."""

import numpy as np

from cellsift import Floats, Labels, Matrix, Profiles, Sparse
from cellsift_plugins._shared.groups import subsample
from cellsift_plugins._shared.pca import truncated_svd
from cellsift_plugins._shared.scales import as_log2

_GENES = 1000
_COMPONENTS = 20
_FIT_CELLS = 10_000
_PLACE_COMPONENTS = 10
_PLACE_WEIGHT = 0.7
"""How much a cell's place among the reference's groups counts, beside its residuals."""


def means_and_variances(profiles: Profiles) -> tuple[Floats, Floats]:
    """Groups by genes, of the logged values."""
    cells = np.maximum(profiles.cells, 1)[:, None]
    means = profiles.sums / cells
    variances = np.maximum(profiles.squares / cells - means**2, 0)
    return means.astype(np.float32), variances.astype(np.float32)


def residual_components(
    query: Matrix, nearest: Labels, reference: Profiles, rng: np.random.Generator
) -> Floats:
    """The principal components of what is left of each cell once its `nearest` group is taken off."""
    means, variances = means_and_variances(reference)
    fitted = subsample(np.zeros_like(nearest), _FIT_CELLS, rng)
    values = query.take(fitted).sparse()
    values.data = as_log2(values.data, query.scale)
    sizes = np.bincount(nearest[fitted], minlength=len(means))
    groups = np.repeat(nearest[fitted], np.diff(values.indptr))
    products = values.data * means[groups, values.indices]
    cross_products = np.bincount(values.indices, products, query.n_genes)
    squares = values.power(2).sum(axis=0) - 2 * cross_products + sizes @ means**2
    usual = sizes @ variances / len(fitted)
    genes = np.argsort(-squares / (usual + 0.1), kind="stable")[:_GENES]

    spread = np.sqrt(usual[genes] + 0.5, dtype=np.float32)
    residuals = (values[:, genes].toarray() - means[:, genes][nearest[fitted]]) / spread
    centre = residuals.mean(axis=0)
    loadings = truncated_svd(residuals - centre, min(_COMPONENTS, len(genes))).loadings
    axes = (loadings / spread).T

    def project(block: Sparse, _: slice) -> Floats:
        block.data = as_log2(block.data, query.scale)
        projected: Floats = block @ axes
        return projected

    points = np.concatenate(list(query.take(genes=genes).map_blocks(project)))
    components: Floats = points - (means[:, genes] @ axes)[nearest] - loadings @ centre
    return components


def with_places(components: Floats, probabilities: Floats) -> Floats:
    """The same points, with more dimensions that keep the reference's groups apart."""
    log_odds = np.log(np.maximum(probabilities, 1e-30))
    log_odds -= log_odds.mean(axis=0)
    places = truncated_svd(log_odds, min(_PLACE_COMPONENTS, log_odds.shape[1])).scores
    scale = _PLACE_WEIGHT * np.linalg.norm(components) / max(np.linalg.norm(places), 1e-9)
    return np.hstack([components, scale * places]).astype(np.float32)

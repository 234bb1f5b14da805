import numpy as np
from pydantic import Field

from cellsift import Floats, Notes, Positions, Rank
from cellsift_plugins._shared.pca import shuffled_top_variance

_FAR_ABOVE = 1.5
"""So many times the rough ceiling, a component needs no shuffle. Real genes are not normal."""


class Permutation(Rank):
    """The components with more variance than shuffled data show (parallel analysis)."""

    name = "permutation"

    margin: float = Field(1.05, ge=1)
    """A component needs this many times the shuffled data's top variance. From one shuffle to the
    next, that varies by about 1% at 100 cells and by less above."""

    def run(
        self, values: Floats, spectrum: Floats, rng: np.random.Generator, notes: Notes
    ) -> Positions:
        if spectrum.min() > _FAR_ABOVE * self.margin * _rough_ceiling(values):
            return np.arange(len(spectrum))
        ceiling = self.margin * shuffled_top_variance(values, rng)
        notes.record(noise_ceiling=ceiling)
        return np.flatnonzero(spectrum > ceiling)


def _rough_ceiling(centred: Floats) -> float:
    """What independent normal genes with these variances stay under, on average (Chevet's bound)."""
    variances = np.einsum("ij,ij->j", centred, centred) / (len(centred) - 1)
    return float(np.sqrt(variances.max()) + np.sqrt(variances.sum() / len(centred))) ** 2

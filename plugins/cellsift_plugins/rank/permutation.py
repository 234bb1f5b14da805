import numpy as np
from pydantic import Field

from cellsift import Floats, Notes, Positions, Rank


class Permutation(Rank):
    """The components with more variance than shuffled data can show (parallel analysis).

    Each gene is shuffled among cells of like depth, so that what depth alone does is in the null.
    """

    name = "permutation"

    shuffles: int = Field(3, ge=1)
    """How many shuffled matrices are made."""
    margin: float = Field(3, ge=0)
    """A component must exceed their mean top variance by this many Tracy-Widom scales."""

    def run(
        self,
        values: Floats,
        spectrum: Floats,
        totals: Floats,
        rng: np.random.Generator,
        notes: Notes,
    ) -> Positions:
        from cellsift_plugins.numerics.shuffling import noise_ceiling

        ceiling = noise_ceiling(values, totals, self.shuffles, self.margin, rng)
        notes.record(noise_ceiling=ceiling)
        return np.flatnonzero(spectrum > ceiling)

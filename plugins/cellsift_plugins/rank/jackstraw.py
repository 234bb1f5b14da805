import numpy as np
from pydantic import Field

from cellsift import Floats, InputError, Notes, Positions, Rank

_MOST_CELLS = 5000


class JackStraw(Rank):
    """The components on which many genes load more than any shuffled gene does (Chung and Storey 2015).

    Each shuffled gene joins the data on its own, and the new components are solved for exactly.
    """

    name = "jackstraw"

    shuffles: int = Field(2000, ge=100)
    """How many shuffled genes make the null."""
    alpha: float = Field(0.01, gt=0, lt=1)
    """A component is kept if its Seurat score is below this."""

    def run(
        self, values: Floats, spectrum: Floats, rng: np.random.Generator, notes: Notes
    ) -> Positions:
        from cellsift_plugins.numerics.jackstraw import genes_beyond_the_null, proportion_p

        if len(values) > _MOST_CELLS:
            raise InputError(
                f"JackStraw takes at most {_MOST_CELLS:,} cells. Use top_gains with `small: jackstraw`."
            )
        beyond = genes_beyond_the_null(
            values - values.mean(axis=0), len(spectrum), self.shuffles, rng
        )
        notes.record(jackstraw_genes=beyond)
        return np.flatnonzero(proportion_p(beyond, values.shape[1]) < self.alpha)

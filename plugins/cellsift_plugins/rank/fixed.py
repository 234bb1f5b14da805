import numpy as np
from pydantic import Field

from cellsift import Positions, Rank


class Fixed(Rank):
    """The first `k` components. A bare number in a recipe means this."""

    name = "fixed"
    shorthand = "k"

    k: int = Field(30, ge=2, le=1000)
    """How many components."""

    def run(self) -> Positions:
        return np.arange(self.k)

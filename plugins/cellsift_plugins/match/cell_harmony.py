import numpy as np
from pydantic import Field

from cellsift import Floats, Labels, Matcher, Matches, Matrix, Positions, Sparse, spans
from cellsift_plugins.numerics.vectors import standardized_rows


class CellHarmony(Matcher):
    """cellHarmony's match: the reference cell with the highest Pearson correlation over the markers.

    Every reference cell is tried, where the original first pairs up communities to save time.
    """

    name = "cell_harmony"

    min_rho: float = Field(0.4, gt=0, le=1)
    """A cell whose match correlates less is left unassigned."""
    neighbors: int = Field(5, ge=1)
    """This many best matches vote for the cluster, the better weighing more. The original has 1."""

    def run(self, query: Matrix, reference: Sparse, labels: Labels) -> Matches:
        from cellsift_plugins.numerics.nearest import Best

        profiles, k = standardized_rows(reference.toarray()), min(self.neighbors, len(labels))

        def match(block: Sparse) -> tuple[Positions, Floats]:
            cells, best = np.arange(block.shape[0]), Best(block.shape[0], k)
            best.offer(
                cells, np.arange(len(labels)), standardized_rows(block.toarray()) @ profiles.T
            )
            near = labels[best.positions]
            votes = (near[:, :, None] == near[:, None, :]) @ (1 / np.sqrt(np.arange(1, k + 1)))
            winner = votes.argmax(axis=1)
            return best.positions[cells, winner], best.scores[cells, winner]

        blocks = query.map_blocks(
            lambda block, _: [match(block[rows]) for rows in spans(block.shape[0], 1024)]
        )
        rows, rho = map(np.concatenate, zip(*(each for b in blocks for each in b), strict=True))
        return Matches(rows, rho, rho >= self.min_rho)

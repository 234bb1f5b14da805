import numpy as np
from pydantic import Field

from cellsift import Floats, Labels, Matcher, Matches, Matrix, Positions, Sparse, spans
from cellsift_plugins._shared.groups import centroids
from cellsift_plugins._shared.top_k import TopK
from cellsift_plugins._shared.vectors import standardized_rows
from cellsift_plugins.match._telling_genes import telling_genes


class CellHarmony(Matcher):
    """cellHarmony's match: the reference cell with the highest Pearson correlation over the markers.

    Every reference cell is tried, where the original first pairs up communities to save time.
    """

    name = "cell_harmony"

    min_rho: float = Field(0.4, gt=0, le=1)
    """A cell whose match correlates less is left unassigned."""
    min_contrast: float = Field(0.15, ge=-1, le=1)
    """A cell is left unassigned if it correlates less than this with its cluster, once the average
    cluster is taken from both. Genes that every cell expresses would otherwise let any cell pass.
    The original has no such test."""
    neighbors: int = Field(5, ge=1)
    """This many best matches vote for the cluster, the better weighing more. The original has 1."""

    def run(self, query: Matrix, reference: Floats, labels: Labels) -> Matches:
        telling = telling_genes(query.genes)
        query, reference = query.take(genes=telling), reference[:, telling]
        profiles = standardized_rows(reference)
        k = min(self.neighbors, len(labels))
        centres = centroids(profiles, labels)
        average = centres.mean(axis=0)
        contrasts = standardized_rows(centres - average)

        def match(block: Sparse) -> tuple[Positions, Floats, Floats]:
            values = standardized_rows(block.toarray())
            cells = np.arange(len(values))
            best = TopK(len(values), k)
            best.push(cells, np.arange(len(labels)), values @ profiles.T)
            near = labels[best.positions]
            votes = (near[:, :, None] == near[:, None, :]) @ (1 / np.sqrt(np.arange(1, k + 1)))
            winner = cells, votes.argmax(axis=1)
            contrast = (standardized_rows(values - average) * contrasts[near[winner]]).sum(axis=1)
            return best.positions[winner], best.scores[winner], contrast

        blocks = query.map_blocks(
            lambda block, _: [match(block[rows]) for rows in spans(block.shape[0], 1024)]
        )
        pieces = (piece for block in blocks for piece in block)
        rows, rho, contrast = map(np.concatenate, zip(*pieces, strict=True))
        return Matches(rows, rho, (rho >= self.min_rho) & (contrast >= self.min_contrast))

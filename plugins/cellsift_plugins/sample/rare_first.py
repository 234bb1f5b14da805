import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from cellsift import Floats, Matrix, Notes, Positions, Sampler, Sparse, kernel
from cellsift_plugins._shared.scales import as_linear

_SURPRISE = 8
"""Half the Poisson deviance of a count that is a surprise: a chance of about 1 in 10,000."""
_PRIOR_CELLS = 10
"""Keeps a gene that surprises in only a cell or two from making them rare."""


class RareFirst(Sampler):
    """The rarest cells and a random sample of the others. A repeated cell is taken only once.

    Each gene shares one vote among the cells in which it is far above its mean. The markers of a rare
    type have few cells to share theirs, so those cells get the most votes.
    """

    name = "rare_first"

    size: int = Field(8000, ge=10)
    """How many cells to keep."""
    rare_fraction: float = Field(0.35, ge=0, le=1)
    """The part of them that is chosen by votes."""

    def run(self, counts: Matrix, rng: np.random.Generator, notes: Notes) -> Positions:
        cells = _first_copies(counts)
        if repeats := counts.n_cells - len(cells):
            notes.notice(
                f"{repeats:,} cells have the very same values as another. "
                "Only one copy of each was used to find the clusters."
            )
        if len(cells) <= self.size:
            return cells
        pilot = np.sort(rng.choice(cells, self.size, replace=False))
        votes = _votes(counts.take(cells), _gene_shares(counts.take(pilot)))
        ranked = cells[np.argsort(-votes, kind="stable")]
        rare, others = np.split(ranked, [round(self.rare_fraction * self.size)])
        return np.sort(np.append(rare, rng.choice(others, self.size - len(rare), replace=False)))


def _as_counts(block: Sparse, matrix: Matrix) -> Sparse:
    """Normalised values are counted in units of the cell's smallest, which was a count of 1."""
    if matrix.scale != "counts" and block.nnz:
        linear = as_linear(np.abs(block.data), matrix.scale)
        lengths = np.diff(block.indptr)
        smallest = np.minimum.reduceat(
            np.where(linear > 0, linear, np.inf), block.indptr[:-1][lengths > 0]
        )
        block.data = linear / np.repeat(smallest, lengths[lengths > 0])
    return block


def _gene_shares(pilot: Matrix) -> Floats:
    sums = pilot.map_blocks(lambda block, _: _as_counts(block, pilot).sum(axis=0))
    totals = sum(sums, np.ones(pilot.n_genes))  # a gene that the pilot lacks is scarce, not absent
    return np.asarray(totals / totals.sum(), np.float32)


def _votes(counts: Matrix, gene_shares: Floats) -> Floats:
    def surprises(block: Sparse, _: slice) -> Sparse:
        block = _as_counts(block, counts)
        _mark_surprises(block.indptr, block.indices, block.data, gene_shares)
        block.eliminate_zeros()
        return block.copy()  # lets go of the whole block's arrays

    blocks = list(counts.map_blocks(surprises))
    surprised = sum(np.bincount(block.indices, minlength=counts.n_genes) for block in blocks)
    shares = 1 / (np.asarray(surprised) + _PRIOR_CELLS)
    return np.concatenate([block @ shares for block in blocks])


@kernel
def _mark_surprises(
    starts: NDArray[np.integer], genes: NDArray[np.integer], counts: Floats, gene_shares: Floats
) -> None:
    """Put 1 where a count is far above the gene's share of the cell's total, and 0 elsewhere."""
    for cell in range(len(starts) - 1):
        total = counts[starts[cell] : starts[cell + 1]].sum()
        for entry in range(starts[cell], starts[cell + 1]):
            count, expected = counts[entry], gene_shares[genes[entry]] * total
            excess = count - expected
            # Pearson's statistic is at least the deviance, and spares most of the logarithms.
            may_surprise = (count >= 1.5) & (excess > 0) & (excess**2 > 2 * _SURPRISE * expected)
            counts[entry] = may_surprise and count * np.log(count / expected) - excess > _SURPRISE


def _first_copies(counts: Matrix) -> Positions:
    """The cells whose values no earlier cell has."""
    fingerprints = np.zeros((counts.n_cells, 4))
    fingerprints[:, 0] = counts.totals
    fingerprints[:, 1] = counts.genes_per_cell
    _, kind, sizes = np.unique(fingerprints, axis=0, return_inverse=True, return_counts=True)
    if (suspects := sizes[kind] > 1).any():
        axes = np.random.default_rng(0).random((counts.n_genes, 2))
        fingerprints[suspects, 2:] = counts.take(suspects).project(axes)
    return np.sort(np.unique(fingerprints, axis=0, return_index=True)[1])

"""Measures of cells' quality, sample by sample."""

import numpy as np

from cellsift import Floats, Genes, Mask, Matrix, Positions, Sparse
from cellsift_plugins._shared.lazy import Series
from cellsift_plugins._shared.scales import as_linear


def sample_groups(samples: Series | None, cells: int) -> dict[str, Positions]:
    if samples is None:
        return {"all": np.arange(cells)}
    names = samples.astype("string").fillna("(no sample)").reset_index(drop=True)
    groups = names.groupby(names, sort=False).indices
    return {str(name): np.asarray(positions) for name, positions in groups.items()}


def robust_range(values: Floats, deviations: float, min_mad: float) -> tuple[float, float]:
    """The median, less and plus so many scaled median absolute deviations."""
    middle = float(np.median(values))
    reach = deviations * max(1.4826 * float(np.median(np.abs(values - middle))), min_mad)
    return middle - reach, middle + reach


def mitochondrial(genes: Genes) -> Mask:
    by_name = [symbol[:3].lower() in ("mt-", "mt:") for symbol in genes.symbols.tolist()]
    return np.asarray(genes.of_type("mitochondrial") | np.array(by_name, bool))


def mitochondrial_fraction(counts: Matrix) -> Floats | None:
    """Of each cell's transcripts, over all the input's genes. None if it lists no such gene."""
    whole = Matrix.whole(counts.source).take(counts.cell_positions)
    genes = mitochondrial(whole.genes)
    if not genes.any():
        return None

    def linear_totals(matrix: Matrix) -> Floats:
        def sums(block: Sparse, _: slice) -> Floats:
            block.data = as_linear(block.data, counts.scale)
            return np.asarray(block.sum(axis=1))

        return np.concatenate(list(matrix.map_blocks(sums)))

    totals = counts.totals if counts.scale in ("counts", "linear") else linear_totals(whole)
    return np.asarray(linear_totals(whole.take(genes=genes)) / np.maximum(totals, 1e-30))

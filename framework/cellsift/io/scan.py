"""The one pass over a new matrix: check it, sum it, fingerprint it, and pack it."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from cellsift.core.arrays import Floats, Positions, Sparse
from cellsift.core.errors import InputError
from cellsift.core.genes import Genes
from cellsift.core.matrix import BLOCK_VALUES, Scale, Source
from cellsift.core.parallel import parallel_map, spans
from cellsift.core.rows import Rows, SparseRows
from cellsift.io.packing import Packer, narrowed
from cellsift.io.scale import LARGEST_LOG


class _Summary(NamedTuple):
    block: Sparse
    narrow: Any
    totals: Floats
    cells_per_gene: Positions


def scan(rows: Rows, scale: Scale, genes: Genes, cells: Sequence[str]) -> tuple[Source, str]:
    """Return the matrix ready for use, and a checksum that does not depend on the file's format."""
    n_cells, n_genes = rows.shape
    packer = Packer.of(rows, on_disk=True)

    def summarise(span: slice) -> _Summary:
        block = rows.read(np.arange(span.start, span.stop))
        _refuse_bad_values(block, scale, genes, cells[span])
        filled, totals = np.flatnonzero(np.diff(block.indptr)), np.zeros(block.shape[0])
        totals[filled] = np.add.reduceat(block.data.astype(np.float64), block.indptr[filled])
        detected = np.bincount(block.indices, minlength=n_genes)
        return _Summary(block, packer and narrowed(block.data), totals, detected)

    # One running hash per array makes the checksum independent of where blocks begin.
    hashes = hashlib.sha256(), hashlib.sha256()
    totals, genes_per_cell = np.empty(n_cells), np.empty(n_cells, np.int64)
    cells_per_gene, pieces = np.zeros(n_genes, np.intp), _pieces(rows)
    for span, (block, narrow, sums, detected) in zip(
        pieces, parallel_map(summarise, pieces), strict=True
    ):
        totals[span], genes_per_cell[span] = sums, np.diff(block.indptr)
        cells_per_gene += detected
        hashes[0].update(block.indices.astype(np.int32, copy=False).data)
        hashes[1].update(block.data.data)
        if packer and not packer.add(block, narrow):
            packer = None
    if packer:
        rows = packer.finish()
    elif isinstance(rows, SparseRows) and rows.in_memory:
        rows = replace(rows, canonical=_is_canonical(rows, int(genes_per_cell.sum())))
    names = "\n".join([*genes.names, *cells]).encode()
    checksum = hashlib.sha256(
        names + genes_per_cell.tobytes() + b"".join(h.digest() for h in hashes)
    )
    return Source(rows, scale, genes, totals, genes_per_cell, cells_per_gene), checksum.hexdigest()


def _is_canonical(rows: SparseRows, tidy_values: int) -> bool:
    """Tidying took nothing away, and the indices fall only where a row starts."""
    if tidy_values != rows.stored or rows.values.dtype == np.float16:
        return False
    for span in spans(rows.stored - 1, BLOCK_VALUES):
        falls = (
            np.flatnonzero(rows.indices[span.start + 1 : span.stop + 1] < rows.indices[span])
            + span.start
            + 1
        )
        if (rows.starts[np.searchsorted(rows.starts, falls)] != falls).any():
            return False
    return True


def held_if_small(rows: Rows) -> Rows:
    """Rows that were scanned before, in memory if they fit."""
    packer = Packer.of(rows, on_disk=False)
    blocks = (rows.read(np.arange(span.start, span.stop)) for span in _pieces(rows))
    if packer and all(packer.add(block, narrowed(block.data)) for block in blocks):
        return packer.finish()
    return rows


def _pieces(rows: Rows) -> list[slice]:
    return spans(rows.shape[0], BLOCK_VALUES * rows.shape[0] // max(rows.stored, 1))


def _refuse_bad_values(block: Sparse, scale: Scale, genes: Genes, cells: Sequence[str]) -> None:
    limit = LARGEST_LOG if scale in ("log2", "ln") else np.finfo(np.float32).max
    if block.data.min(initial=0) >= 0 and block.data.max(initial=0) <= limit:
        return
    first = int(np.argmin((block.data >= 0) & (block.data <= limit)))
    value, gene = block.data[first], genes.names[block.indices[first]]
    cell = cells[int(np.searchsorted(block.indptr, first, "right")) - 1]
    place = f"cell '{cell}', gene '{gene}' is {value:g}"
    if not np.isfinite(value):
        raise InputError(
            f"the matrix holds NaN or infinite values ({place}). Replace or drop them."
        )
    if value < 0:
        raise InputError(
            f"the matrix holds negative values ({place}), as centred or scaled data do, and no "
            "counts were found beside it. Centring loses which genes a cell expresses: give counts "
            "or log-normalised values, with --layer if they are in a layer."
        )
    raise InputError(
        f"{place}, which is too large for {scale} values. The matrix is of mixed scales, "
        "or needs another --scale."
    )

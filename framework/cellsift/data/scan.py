"""The one pass over a new matrix: check it, sum it, fingerprint it, and keep it if it is small."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cellsift.arrays import Floats, Positions, Sparse
from cellsift.data.genes import Genes
from cellsift.data.matrix import BLOCK_VALUES, Scale, Source
from cellsift.data.rows import Rows, SparseRows
from cellsift.data.scale import LARGEST_LOG
from cellsift.errors import InputError
from cellsift.parallel import parallel_map, spans

MOST_VALUES_HELD = 200_000_000
"""A file with more values than this is streamed on every pass. Held counts take 4 bytes each."""


class _Summary(NamedTuple):
    block: Sparse
    totals: Floats
    cells_per_gene: Positions
    fingerprints: bytes


def scan(rows: Rows, scale: Scale, genes: Genes, cells: Sequence[str]) -> tuple[Source, str]:
    """Return the matrix ready for use, and a checksum that does not depend on the file's format."""
    n_cells, n_genes = rows.shape

    def summarise(span: slice) -> _Summary:
        block = rows.read(np.arange(span.start, span.stop))
        _refuse_bad_values(block, scale, genes, cells[span])
        totals = block.astype(np.float64) @ np.ones(n_genes)
        detected = np.bincount(block.indices, minlength=n_genes)
        return _Summary(block, totals, detected, _fingerprints(block))

    checksum = hashlib.sha256("\n".join([*genes.names, *cells]).encode())
    packer = _Packer(rows) if _worth_holding(rows) else None
    totals, genes_per_cell = np.empty(n_cells), np.empty(n_cells, np.intp)
    cells_per_gene = np.zeros(n_genes, np.intp)
    pieces = _pieces(rows)
    for span, summary in zip(pieces, parallel_map(summarise, pieces), strict=True):
        totals[span], genes_per_cell[span] = summary.totals, np.diff(summary.block.indptr)
        cells_per_gene += summary.cells_per_gene
        checksum.update(summary.fingerprints)
        if packer and not packer.add(summary.block):
            packer = None
    if packer:
        rows = packer.finish()
    source = Source(rows, scale, genes, totals, genes_per_cell, cells_per_gene)
    return source, checksum.hexdigest()


def held_if_small(rows: Rows) -> Rows:
    """Rows that were scanned before, in memory if they fit."""
    if not _worth_holding(rows):
        return rows
    packer = _Packer(rows)
    blocks = (rows.read(np.arange(span.start, span.stop)) for span in _pieces(rows))
    return packer.finish() if all(map(packer.add, blocks)) else rows


def _pieces(rows: Rows) -> list[slice]:
    return spans(rows.shape[0], BLOCK_VALUES * rows.shape[0] // max(rows.stored, 1))


def _worth_holding(rows: Rows) -> bool:
    """Not a second copy of what is in memory, nor more than the limit, judging by the first cells."""
    if isinstance(rows, SparseRows) and isinstance(rows.values, np.ndarray):
        return (
            rows.values.dtype == np.uint16 and not rows.canonical
        )  # a reader's, cheap to tidy once
    first = rows.read(np.arange(min(rows.shape[0], 100)))
    return bool(first.nnz / first.shape[0] * rows.shape[0] <= 1.5 * MOST_VALUES_HELD)


def _fingerprints(block: Sparse) -> bytes:
    """One digest per cell, so that the checksum does not depend on where blocks begin."""
    pairs = np.column_stack([block.indices.astype(np.int32), block.data.view(np.int32)])
    return b"".join(
        hashlib.sha256(cell.data).digest() for cell in np.split(pairs, block.indptr[1:-1])
    )


def _refuse_bad_values(block: Sparse, scale: Scale, genes: Genes, cells: Sequence[str]) -> None:
    limit = LARGEST_LOG if scale in ("log2", "ln") else np.finfo(np.float32).max
    fine = (block.data >= 0) & (block.data <= limit)
    if fine.all():
        return
    first = int(np.argmin(fine))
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
    raise InputError(f"{place}, which is too large for {scale} values. Set the right --scale.")


class _Packer:
    """Collects blocks in the narrowest types that hold them exactly."""

    def __init__(self, rows: Rows) -> None:
        self.genes, self.used = rows.shape[1], 0
        self.lengths: list[Positions] = []
        # Pages of these that are never written cost nothing.
        room = min(rows.stored, MOST_VALUES_HELD)
        self.indices = np.empty(room, np.uint16 if self.genes <= 1 << 16 else np.int32)
        self.values: np.ndarray = np.empty(room, np.uint16)

    def add(self, block: Sparse) -> bool:
        """False if there is no room."""
        values = block.data
        if self.used + len(values) > len(self.values):
            return False
        if self.values.dtype == np.uint16 and (values != np.minimum(values.round(), 65535)).any():
            narrow, self.values = self.values, np.empty(len(self.values), np.float32)
            self.values[: self.used] = narrow[: self.used]
        place = slice(self.used, self.used + len(values))
        self.indices[place], self.values[place], self.used = block.indices, values, place.stop
        self.lengths.append(np.diff(block.indptr))
        return True

    def finish(self) -> SparseRows:
        starts = np.cumsum(np.concatenate([[0], *self.lengths]))
        indices, values = self.indices[: self.used], self.values[: self.used]
        return SparseRows(starts, indices, values, self.genes, canonical=True)

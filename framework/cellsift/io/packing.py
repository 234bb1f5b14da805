"""Keep a matrix that has been checked in the narrowest types, in memory or in a scratch file."""

import os
import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any

import numpy as np

from cellsift.core.arrays import Floats, Positions, Sparse
from cellsift.core.parallel import spans
from cellsift.core.rows import Rows, SparseRows

MOST_VALUES_HELD = 200_000_000
"""A file with more values than this is not kept in memory. Packed counts take 4 bytes each."""

_ROOM_PER_VALUE = 12
"""Bytes of free disk that a scratch file asks for: over twice what counts need."""


class ScratchArray:
    """An array in a temporary file that has no name, and so ends with the process."""

    def __init__(self, length: int, dtype: type) -> None:
        self.dtype: np.dtype = np.dtype(dtype)
        self._length = length
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._lock = threading.Lock()
        weakref.finalize(self, _discard, self._file)

    def __len__(self) -> int:
        return self._length

    def __reduce__(self) -> tuple[Any, ...]:
        """As its values, since no other process can open the file. A stage's output may hold it."""
        written = os.fstat(self._file.fileno()).st_size // self.dtype.itemsize
        return np.asarray, (self[:written],)

    def __getitem__(self, span: slice) -> Any:
        start, stop, _ = span.indices(self._length)
        values = np.empty(stop - start, self.dtype)
        with self._lock:
            self._file.seek(start * self.dtype.itemsize)
            self._file.readinto(values.data)
        return values

    def __setitem__(self, span: slice, values: Any) -> None:
        content = np.ascontiguousarray(values, self.dtype)
        with self._lock:
            self._file.seek(span.start * self.dtype.itemsize)
            self._file.write(content.data)
            self._file.flush()  # so that a full disk shows now, and not at a later read


def _discard(file: IO[bytes]) -> None:
    with suppress(OSError):  # closing tries again to write what a full disk refused
        file.close()


class Packer:
    """Collects blocks of rows in the narrowest types that hold them exactly."""

    def __init__(self, genes: int, room: int, new_array: Callable[[int, type], Any]) -> None:
        self._genes, self._new_array = genes, new_array
        self._used = 0
        self._lengths: list[Positions] = []
        # Room that is never written to costs nothing.
        self._indices = new_array(room, np.uint16 if genes <= 1 << 16 else np.int32)
        self._values = new_array(room, np.uint16)

    @classmethod
    def of(cls, rows: Rows, on_disk: bool) -> "Packer | None":
        """None if the rows are in memory already, or there is no room, judging by the first cells."""
        if isinstance(rows, SparseRows) and rows.in_memory:
            return None
        cells, genes = rows.shape
        expected = rows.stored
        if expected == cells * genes:  # zeros are stored too
            first = rows.read(np.arange(min(cells, 100)))
            expected = first.nnz * cells // first.shape[0]
        if expected <= MOST_VALUES_HELD:
            return cls(genes, min(rows.stored, MOST_VALUES_HELD), np.empty)
        if not on_disk:
            return None
        with suppress(OSError):  # no temporary folder can be written to
            if _ROOM_PER_VALUE * expected < shutil.disk_usage(tempfile.gettempdir()).free:
                return cls(genes, min(rows.stored, 3 * expected // 2), ScratchArray)
        return None

    def add(self, block: Sparse, values: Any) -> bool:
        """`values` are the block's, `narrowed`. False if there is no room."""
        place = slice(self._used, self._used + len(values))
        if place.stop > len(self._values):
            return False
        try:
            if self._values.dtype == np.uint16 and values.dtype != np.uint16:
                self._widen()
            self._indices[place], self._values[place] = block.indices, values
        except OSError:  # a quota, or another program, took the room that was free
            return False
        self._used = place.stop
        self._lengths.append(np.diff(block.indptr))
        return True

    def _widen(self) -> None:
        narrow, self._values = self._values, self._new_array(len(self._values), np.float32)
        for span in spans(self._used, 1 << 20):
            self._values[span] = narrow[span]

    def finish(self) -> SparseRows:
        starts = np.cumsum(np.concatenate([[0], *self._lengths]))
        indices, values = (
            array[: self._used] if isinstance(array, np.ndarray) else array
            for array in (self._indices, self._values)
        )
        return SparseRows(starts, indices, values, self._genes, canonical=True)


def narrowed(values: Floats) -> Any:
    """In two bytes each, if that is exact."""
    narrow = np.minimum(values, 65535).astype(np.uint16)
    return narrow if np.array_equal(narrow, values) else values

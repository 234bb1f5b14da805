"""Matrices that stay in HDF5 files and Zarr stores."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from cellsift import (
    DenseRows,
    InputError,
    Positions,
    Rows,
    Sparse,
    SparseRows,
    check_size,
    rows_of,
)
from cellsift_plugins._shared.lazy import sparse
from cellsift_plugins.read._deflated import quickly_sliced
from cellsift_plugins.read._libraries import h5py, zarr

Opener = Callable[[Path], Any]

_BEST_COMPRESSION = 5000
"""Above deflate's limit, as chunks of zeros need not be written at all."""
_ELSEWHERE = "'{}' lies in another file, which is not read. Load the data, and save it as one file."


def open_hdf5(path: Path) -> Any:
    try:
        file = h5py.File(path, rdcc_nbytes=16 << 20)
    except OSError as error:
        raise InputError(f"cannot be opened as HDF5; it may be cut short ({error}).") from error
    return file


def open_checked(path: Path) -> Any:
    """As `open_hdf5`, for the first look at a file: no array in it may claim too much.

    Nor may it draw on other files, which the user did not choose and a report could give away.
    """
    file, room = open_hdf5(path), _BEST_COMPRESSION * path.stat().st_size
    with damage_explained("this HDF5 file"):
        if fault := file.id.links.visit(lambda name: _fault_of(file, name, room)):
            raise InputError(fault)
    return file


def _fault_of(file: Any, name: bytes, room: int) -> str | None:
    """By h5py's low level, which is several times as quick as `visititems`."""
    shown, link = name.decode(errors="replace"), file.id.links.get_info(name).type
    if link == h5py.h5l.TYPE_SOFT:  # whatever it leads to is visited too
        return None
    if link != h5py.h5l.TYPE_HARD:
        return _ELSEWHERE.format(shown)
    item = h5py.h5o.open(file.id, name)
    if not isinstance(item, h5py.h5d.DatasetID):
        return None
    storage = item.get_create_plist()
    if storage.get_layout() == h5py.h5d.VIRTUAL or storage.get_external_count():
        return _ELSEWHERE.format(shown)
    if item.get_space().get_simple_extent_npoints() * item.get_type().get_size() > room:
        return f"'{shown}' claims more values than the file can hold. Download it again."
    return None


def open_zarr(path: Path) -> Any:
    try:
        return zarr.open_group(path, mode="r")
    except (OSError, ValueError) as error:
        raise InputError(f"cannot be opened as a Zarr store ({error}).") from error


def texts_of(dataset: Any) -> list[str]:
    """A stored column as text. The list may be shared, and must not be changed."""
    values = dataset[:]
    if values.dtype.kind == "S":
        return _of_fixed_width(values.tobytes(), values.dtype.str)
    if not len(values) or not isinstance(values[0], bytes):
        return list(map(str, values.tolist()))
    return _decoded(b"\0".join(values.tolist()))


@lru_cache(8)  # samples mostly share their features
def _of_fixed_width(content: bytes, dtype: str) -> list[str]:
    return [each.decode() for each in np.frombuffer(content, dtype).tolist()]


@lru_cache(8)
def _decoded(joined: bytes) -> list[str]:
    return joined.decode().split("\0")


@contextmanager
def damage_explained(what: str) -> Iterator[None]:
    """h5py, Zarr and anndata raise errors of every kind on a damaged file."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(
            f"{what} is damaged or incomplete ({error}). Download it again."
        ) from error


@dataclass(frozen=True)
class StoredRows:
    """A matrix in a file, opened on first use. It pickles as its address."""

    opener: Opener
    path: Path
    key: str
    transposed: bool = False
    """Genes by cells: a dense loom matrix, or Cell Ranger's compressed columns."""

    on_disk = True

    def __reduce__(self) -> tuple[Any, ...]:
        return StoredRows, (self.opener, self.path, self.key, self.transposed)

    @cached_property
    def _rows(self) -> Rows:
        element = self.opener(self.path)[self.key]
        if hasattr(element, "shape"):
            return DenseRows(element, self.transposed)
        if self.transposed:
            by_cell, (genes, cells) = True, element["shape"][:]
        else:
            attributes = element.attrs
            encoding = attributes.get("encoding-type", attributes.get("h5sparse_format"))
            by_cell = "csr" in str(encoding)
            cells, genes = attributes.get("shape", attributes.get("h5sparse_shape"))
        check_size(cells, genes)
        starts, indices, values = (
            np.asarray(element["indptr"], np.intp),
            quickly_sliced(element["indices"]),
            quickly_sliced(element["data"]),
        )
        if len(starts) != 1 + (cells if by_cell else genes) or starts[0] != 0:
            raise ValueError("its index does not fit its shape")
        if (np.diff(starts) < 0).any() or starts[-1] > min(indices.shape[0], values.shape[0]):
            raise ValueError("its index points outside its values")
        if by_cell:
            return SparseRows(starts, indices, values, int(genes))
        by_gene = sparse.csc_array((values[:], indices[:], starts), shape=(cells, genes))
        by_gene.check_format()
        return rows_of(by_gene)  # cells cannot be streamed from this

    @property
    def shape(self) -> tuple[int, int]:
        with self._explaining():
            return self._rows.shape

    @property
    def stored(self) -> int:
        return self._rows.stored

    def read(self, cells: Positions) -> Sparse:
        with self._explaining():
            return self._rows.read(cells)

    def _explaining(self) -> AbstractContextManager[None]:
        return damage_explained(f"the matrix '{self.key}' of {self.path.name}")

"""Matrices that stay in HDF5 files and Zarr stores, and AnnData's layout in them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from cellsift import (
    Dataset,
    DenseRows,
    InputError,
    Layer,
    Positions,
    Rows,
    Sparse,
    SparseRows,
    rows_of,
)

Opener = Callable[[Path], Any]


def open_hdf5(path: Path) -> Any:
    import h5py

    try:
        return h5py.File(path, rdcc_nbytes=16 << 20)
    except OSError as error:
        raise InputError(f"cannot be opened as HDF5; it may be cut short ({error}).") from error


@dataclass(frozen=True)
class StoredRows:
    """A matrix in a file, opened on first use. It pickles as its address."""

    opener: Opener
    path: Path
    key: str

    def __reduce__(self) -> tuple[Any, ...]:
        return StoredRows, (self.opener, self.path, self.key)

    @cached_property
    def _rows(self) -> Rows:
        element = self.opener(self.path)[self.key]
        if hasattr(element, "shape"):
            return DenseRows(element)
        attributes = element.attrs
        shape = attributes.get("shape", attributes.get("h5sparse_shape"))
        starts = np.asarray(element["indptr"], np.intp)
        if attributes.get("encoding-type", attributes.get("h5sparse_format")).startswith("csr"):
            return SparseRows(starts, element["indices"], element["data"], int(shape[1]))
        arrays = element["data"][:], element["indices"][:], starts
        by_gene = sparse.csc_array(arrays, shape=tuple(shape))  # cells cannot be streamed from this
        by_gene.check_format()
        return rows_of(by_gene)

    @property
    def shape(self) -> tuple[int, int]:
        return self._rows.shape

    @property
    def stored(self) -> int:
        return self._rows.stored

    def read(self, cells: Positions) -> Sparse:
        try:
            return self._rows.read(cells)
        except (OSError, ValueError) as error:
            raise InputError(f"the matrix '{self.key}' is damaged: {error}") from error


def read_anndata(opener: Opener, path: Path) -> Dataset:
    import anndata

    root = opener(path)
    if "obs" not in root or "var" not in root:
        raise InputError("this is not an AnnData file: it has no obs and var.")
    if hasattr(root["obs"], "shape"):  # before anndata 0.7; only anndata itself knows that layout
        return Dataset.from_anndata(anndata.read_h5ad(path))
    obs, var = anndata.io.read_elem(root["obs"]), anndata.io.read_elem(root["var"])

    def holds_matrix(key: str) -> bool:
        return key in root and root[key].attrs.get("encoding-type") != "null"

    keys = {"X": "X"} | {name: f"layers/{name}" for name in root.get("layers", ())}
    layers = {
        name: Layer.from_var(StoredRows(opener, path.resolve(), key), var)
        for name, key in keys.items()
        if holds_matrix(key)
    }
    if holds_matrix("raw") and holds_matrix("raw/X"):
        rows = StoredRows(opener, path.resolve(), "raw/X")
        layers.setdefault("raw", Layer.from_var(rows, anndata.io.read_elem(root["raw/var"])))
    return Dataset(layers, obs)

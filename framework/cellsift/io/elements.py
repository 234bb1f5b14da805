"""AnnData's elements in HDF5, for the few kinds that tables and embeddings need.

Importing anndata takes longer than clustering a small sample, so it gets only the other kinds.
The format is at https://anndata.readthedocs.io/en/stable/fileformat-prose.html.
"""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from cellsift.core.arrays import Table
from cellsift.core.lazy import anndata, lazy_import, pd

h5py = lazy_import("h5py")


def read_element(element: Any) -> Any:
    """Read a part of an AnnData file, as `anndata.io.read_elem` does, but mostly without anndata.

    Args:
        element: A group or an array of an open HDF5 file or Zarr store.

    Returns:
        What it holds, such as a DataFrame for `obs`.

    Example:
        >>> import h5py
        >>> adata.write_h5ad("cells.h5ad")
        >>> with h5py.File("cells.h5ad") as file:
        ...     len(cellsift.read_element(file["obs"]))
        400
    """
    match _encoding(element) if isinstance(element, h5py.HLObject) else None:
        case "array", "0.2.0":
            return _read_array(element)
        case "string" | "string-array", "0.2.0":
            return element.asstr()[()]
        case "dict", "0.1.0":
            return {name: read_element(part) for name, part in element.items()}
        case "dataframe", "0.2.0":
            return _read_table(element)
        case "categorical", "0.2.0":
            codes, categories = _parts(element, "codes", "categories")
            return pd.Categorical.from_codes(codes, categories, bool(element.attrs["ordered"]))
        case "nullable-integer", "0.1.0":
            return pd.arrays.IntegerArray(*_parts(element, "values", "mask"))
        case "nullable-boolean", "0.1.0":
            return pd.arrays.BooleanArray(*_parts(element, "values", "mask"))
        case "nullable-string-array", "0.1.0":
            return _read_nullable_texts(element)
    with warnings.catch_warnings(action="ignore", category=anndata.OldFormatWarning):
        return anndata.io.read_elem(element)


def write_element(parent: Any, name: str, value: Any) -> None:
    """Write text, an array, a column, a table, or a mapping of those. Columns of text have no gaps."""
    if isinstance(value, str):
        _mark(parent.create_dataset(name, data=value), "string", "0.2.0")
    elif isinstance(value, Mapping):
        _write_group(parent, name, value, "dict", "0.1.0")
    elif isinstance(value, pd.DataFrame):
        columns = {"_index": value.index.values} | {str(key): value[key].values for key in value}
        group = _write_group(parent, name, columns, "dataframe", "0.2.0")
        group.attrs["_index"] = "_index"
        group.attrs["column-order"] = list(value.columns)
    elif isinstance(value, pd.Categorical):
        parts = {"codes": value.codes, "categories": value.categories.to_numpy()}
        _write_group(parent, name, parts, "categorical", "0.2.0").attrs["ordered"] = value.ordered
    elif isinstance(value, pd.arrays.IntegerArray | pd.arrays.BooleanArray):
        kind = "nullable-boolean" if value.dtype.kind == "b" else "nullable-integer"
        parts = {"values": value.to_numpy(value.dtype.type, na_value=0), "mask": value.isna()}
        _write_group(parent, name, parts, kind, "0.1.0")
    elif value.dtype.kind == "O":
        texts = parent.create_dataset(name, data=np.asarray(value), dtype=h5py.string_dtype())
        _mark(texts, "string-array", "0.2.0")
    else:
        # An embedding of a sample has a row of NaN for each of the other cells.
        is_sparse = value.ndim == 2 and 2 * np.isnan(value[:, :1]).sum() > len(value)
        numbers = parent.create_dataset(name, data=value, compression=1 if is_sparse else None)
        _mark(numbers, "array", "0.2.0")


def write_anndata(file: Any, slots: Mapping[str, Any]) -> None:
    """Fill an empty file with `obs`, `var` and any other slots."""
    _write_group(file, "/", slots, "anndata", "0.1.0")


def _encoding(element: Any) -> tuple[object, object]:
    return element.attrs.get("encoding-type"), element.attrs.get("encoding-version")


def _parts(group: Any, *names: str) -> list[Any]:
    return [read_element(group[name]) for name in names]


def _name(stored: str | bytes) -> str:
    """h5py gives bytes for text of fixed width, which R and Julia may write."""
    return stored.decode() if isinstance(stored, bytes) else stored


def _read_array(array: Any) -> Any:
    """In this machine's byte order, as pandas works in no other."""
    values = array[()]
    return values if array.dtype.isnative else values.astype(array.dtype.newbyteorder("="))


def _read_table(group: Any) -> Table:
    index, names = _name(group.attrs["_index"]), map(_name, group.attrs["column-order"])
    columns = {name: read_element(group[name]) for name in names}
    table: Table = pd.DataFrame(columns, read_element(group[index]), list(columns) or None)
    return table.rename_axis(None if index == "_index" else index)


def _read_nullable_texts(group: Any) -> Any:
    values, mask = _parts(group, "values", "mask")
    # pandas 3 marks its default kind of text, which is what it infers.
    is_default = group.attrs.get("na-value") == "NaN"
    texts = np.where(mask, np.nan, values.astype(object))
    return pd.Series(texts, dtype=None if is_default else "string").values


def _write_group(parent: Any, name: str, parts: Mapping[str, Any], kind: str, version: str) -> Any:
    group = parent.require_group(name)
    _mark(group, kind, version)
    for key, part in parts.items():
        write_element(group, key, part)
    return group


def _mark(element: Any, kind: str, version: str) -> None:
    element.attrs.update({"encoding-type": kind, "encoding-version": version})

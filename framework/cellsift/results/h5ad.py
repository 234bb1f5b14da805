"""`result.h5ad`: a result for scanpy and other tools."""

import hashlib
import io
import warnings
from collections.abc import Callable, Collection, Hashable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cellsift.core.arrays import Table
from cellsift.core.digests import digest
from cellsift.core.lazy import anndata, lazy_import
from cellsift.io.elements import read_element, write_anndata
from cellsift.io.factors import factorized

h5py = lazy_import("h5py")

_RESERVED = ("", ".", "_index")


def obs_names(columns: Iterable[Hashable], taken: Collection[str]) -> list[str]:
    """Distinct names that HDF5 can hold. One that is taken gains `input_`."""
    originals, names = list(columns), list[str]()
    for original in originals:
        name = _text(original).replace("/", "_")  # HDF5 would take it for a folder
        others = [each for each in originals if each is not original]
        while name in (*_RESERVED, *taken, *names) or (name != original and name in others):
            name = f"input_{name}"
        names.append(name)
    return names


class Annotations(NamedTuple):
    """The slots of an AnnData without a matrix, in the order of its arguments."""

    obs: Table
    var: Table
    uns: dict[str, Any]
    obsm: dict[str, Any]

    def writable(self) -> "Annotations":
        """With text in place of what the format cannot hold."""
        return self._replace(obs=_writable(self.obs), var=_writable(self.var))

    def to_bytes(self) -> bytes:
        """The h5ad file of annotations that are `writable`."""
        unused: dict[str, Any] = {slot: {} for slot in ("layers", "obsp", "varm", "varp")}
        return _hdf5_bytes(lambda file: write_anndata(file, self._asdict() | unused))


def h5ad_bytes(adata: Any) -> bytes:
    """Encode an AnnData as an h5ad file, for a `write` stage to return.

    Args:
        adata: The AnnData. Columns that the format cannot hold, such as dates, become text in it.

    Returns:
        The file's bytes.

    Example:
        >>> cellsift.h5ad_bytes(adata)[1:4]
        b'HDF'
    """
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # repeated cell names
        adata.obs, adata.var = _writable(adata.obs), _writable(adata.var)
    with anndata.settings.override(allow_write_nullable_strings=True):
        return _hdf5_bytes(lambda file: anndata.io.write_elem(file, "/", adata))


def _hdf5_bytes(fill: Callable[[Any], None]) -> bytes:
    """HDF5 can crash the process when a disk fills under it, so the file is made in memory."""
    image = io.BytesIO()
    with h5py.File(image, "w") as file:
        fill(file)
    return image.getvalue()


def content_digests(adata: Annotations) -> dict[str, dict[str, str]]:
    """A hash of each column and embedding, which stays the same when scanpy saves the file again."""
    return {
        "obs": {str(name): _values_digest(column) for name, column in adata.obs.items()},
        "obsm": {name: _values_digest(values) for name, values in adata.obsm.items()},
    }


def check_same_contents(adata: Annotations, digests: dict[str, dict[str, str]]) -> None:
    """Raise ValueError unless all that was hashed is as it was. More may have been added."""
    for part in ("obs", "obsm"):
        for name, expected in digests[part].items():
            if _values_digest(getattr(adata, part)[name]) != expected:
                raise ValueError(f"'{name}' in {part} was changed, or its cells were reordered")


def _values_digest(values: Any) -> str:
    if isinstance(values, pd.Series) and isinstance(values.dtype, pd.CategoricalDtype):
        codes, used = values.factorize()
        return digest(_values_digest(codes), list(map(str, used)))
    if isinstance(values, pd.Series) and not isinstance(values.dtype, np.dtype):
        values = values.to_numpy(float, na_value=np.nan)
    return hashlib.sha256(np.ascontiguousarray(values).data).hexdigest()


def read_h5ad(path: Path) -> Annotations:
    """Raises ValueError for a file that draws on other files, as ours never do."""
    with h5py.File(path, "r") as file:

        def leads_outside(name: str) -> bool | None:
            if not isinstance(file.get(name, getlink=True), h5py.HardLink):
                return True
            item = file[name]
            return (
                True
                if isinstance(item, h5py.Dataset) and (item.external or item.is_virtual)
                else None
            )

        if file.visit_links(leads_outside):
            raise ValueError("it holds a link")
        return Annotations(*(read_element(file[slot]) for slot in Annotations._fields))


def _writable(table: Table) -> Table:
    columns = {name: _writable_column(column) for name, column in table.items()}
    # The index has no name, since HDF5 cannot hold one that is named like a column.
    index = pd.Index(_texts(table.index), dtype=object)
    return pd.DataFrame(columns, index=index)


def _writable_column(column: Any) -> Any:
    if isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        categories = dtype.categories
        if isinstance(categories.dtype, np.dtype) and categories.dtype.kind in "biuf":
            return column.array
        return _as_categories(column.cat.codes.to_numpy(), categories, bool(dtype.ordered))
    if dtype.kind == "f":
        return column.to_numpy(getattr(dtype, "numpy_dtype", dtype), na_value=np.nan)
    if isinstance(column.array, pd.arrays.IntegerArray | pd.arrays.BooleanArray):
        return column.array
    if isinstance(dtype, np.dtype) and dtype.kind in "biuc":
        return column.to_numpy()
    if pd.api.types.infer_dtype(column) != "string":
        column = column.astype(object).map(str, na_action="ignore")
    return _as_categories(*factorized(column), ordered=False)


def _as_categories(codes: Any, values: Iterable[Any], ordered: bool) -> Any:
    """The values as text, of which several may be the same."""
    texts = pd.Index(_texts(values), dtype=object)
    if not texts.is_unique:
        merged, distinct = texts.factorize()
        codes, texts = np.append(merged, -1)[codes], pd.Index(distinct, dtype=object)
    return pd.Categorical.from_codes(codes, texts, ordered)


def _texts(values: Iterable[object]) -> list[str]:
    texts = list(map(str, values.tolist() if isinstance(values, pd.Index) else values))
    joined = "".join(texts)
    return texts if _text(joined) == joined else list(map(_text, texts))


def _text(value: object) -> str:
    """HDF5 holds UTF-8 without the null character."""
    return str(value).replace("\0", "\\0").encode(errors="backslashreplace").decode()

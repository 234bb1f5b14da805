"""AnnData's layout in an HDF5 file or a Zarr store, also as SeuratDisk and MuData write it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from cellsift import Dataset, Held, InputError, Layer, NoMatrix, Table, check_size, read_element
from cellsift_plugins.read._libraries import anndata
from cellsift_plugins.read._stores import Opener, StoredRows, damage_explained, texts_of


def read_anndata(store: Any, opener: Opener, path: Path, group: str = "") -> Dataset:
    """`opener` opens `store` again. `group` ends in a slash, if the AnnData is not at the root."""
    root = store[group] if group else store
    if "obs" not in root or "var" not in root:
        raise NoMatrix("this is not an AnnData file: it has no obs and var.")
    if hasattr(root["obs"], "shape"):  # before anndata 0.7; only anndata itself knows that layout
        with damage_explained("it"):
            return Dataset.from_anndata(anndata.read_h5ad(path))
    if hasattr(matrix := root.get("X"), "attrs"):
        shape = matrix.attrs.get("shape", getattr(matrix, "shape", None))
        check_size(*((0, 0) if shape is None or len(shape) != 2 else shape))

    def holds_matrix(key: str) -> bool:
        return key in root and root[key].attrs.get("encoding-type") != "null"

    def layer(key: str, var: dict[str, Sequence[str]]) -> Layer:
        return Layer.from_columns(StoredRows(opener, path.resolve(), group + key), var, "var_names")

    keys = {"X": "X"} | {name: f"layers/{name}" for name in root.get("layers", ())}
    with damage_explained("its obs or var"):
        obs, var = read_frame(root["obs"]), _text_columns(root["var"])
        layers = {name: layer(key, var) for name, key in keys.items() if holds_matrix(key)}
        if holds_matrix("raw") and holds_matrix("raw/X"):
            raw = layer("raw/X", _text_columns(root["raw/var"]))
            layers.setdefault("raw", _with_types_of(layers.get("X"), raw))
        embeddings, graphs = (
            _held(root.get(slot, {}), opener, path.resolve(), f"{group}{slot}/", len(obs))
            for slot in ("obsm", "obsp")
        )
    return Dataset(layers, obs, embeddings, graphs)


def _held(slot: Any, opener: Opener, path: Path, prefix: str, cells: int) -> dict[str, Held]:
    found = {}
    for name in slot:
        element = slot[name]
        shape = element.attrs.get("shape", getattr(element, "shape", ()))
        if "column-order" in element.attrs:
            shape = cells, len(element.attrs["column-order"])
        if len(shape) == 2 and shape[0] == cells:
            read = partial(_read_element, opener, path, prefix + name)
            found[name] = Held((cells, int(shape[1])), read)
    return found


def _read_element(opener: Opener, path: Path, key: str) -> Any:
    with damage_explained(f"'{key}'"):
        return read_element(opener(path)[key])


def read_frame(group: Any) -> Table:
    table: Table = read_element(group)
    if not hasattr(table, "columns"):
        raise ValueError("it is not marked as a table")
    return table


def _text_columns(var: Any) -> dict[str, Sequence[str]]:
    """Read one by one, since SeuratDisk does not mark `var` as a table, and numbers are not needed."""
    index = var.attrs.get("_index", "_index")
    index = index.decode() if isinstance(index, bytes) else str(index)
    names = [index, *(name for name in var if name not in (index, "__categories"))]
    columns = {"var_names" if name == index else name: _texts(var, name) for name in names}
    if columns["var_names"] is None:
        columns["var_names"] = list(map(str, var[index][:].tolist()))
    return {name: values for name, values in columns.items() if values is not None}


def _texts(var: Any, name: str) -> Sequence[str] | None:
    column = var[name]
    if hasattr(column, "dtype"):
        if name not in var.get("__categories", ()):
            return texts_of(column) if column.dtype.kind in "SOUT" else None
        codes, categories = column, var["__categories"][name]  # anndata 0.7
    elif "codes" in column:
        codes, categories = column["codes"], column["categories"]
    elif "values" in column and column["values"].dtype.kind in "SOUT":
        return texts_of(column["values"])
    else:
        return None
    if not hasattr(categories, "dtype"):
        categories = categories["values"]
    labels = [*texts_of(categories), ""]
    return [labels[code] for code in codes[:].tolist()]


def _with_types_of(main: Layer | None, raw: Layer) -> Layer:
    """`raw` may have been kept before the features' types were noted."""
    if main and main.feature_types and not raw.feature_types and main.gene_names == raw.gene_names:
        return replace(raw, feature_types=main.feature_types)
    return raw


def with_shared_columns(dataset: Dataset, shared: Table, modality: str) -> Dataset:
    """Add what a MuData file says about the cells outside their modality."""
    own = dataset.metadata
    names = [
        name for name in shared.columns if name not in own and not name.startswith(f"{modality}:")
    ]
    if not names:
        return dataset
    if not shared.index.equals(own.index):
        if shared.index.has_duplicates:
            raise InputError("its cell names repeat, so its obs cannot be matched to the RNA.")
        shared = shared.reindex(own.index)
    return replace(dataset, metadata=own.assign(**{name: shared[name].array for name in names}))

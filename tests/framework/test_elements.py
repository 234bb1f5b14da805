"""The quick readers and writers, against the libraries that they stand in for."""

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import cellsift
from cellsift.results.h5ad import Annotations
from cellsift_plugins.read._deflated import quickly_sliced


@pytest.fixture
def table():
    columns = {
        "kind": pd.Categorical(["é", None, "b"], ["é", "b"], ordered=True),
        "dose": pd.Categorical([1, 5, 1]),
        "count": pd.array([1, None, 3], "Int32"),
        "flag": pd.array([True, None, False]),
        "note": pd.array(["a\tb", None, 'c"'], "string"),
        "score": np.array([0.1, np.nan, 1e20], np.float32),
        "p": [1e-300, 1 / 3, np.inf],
        "plain": ["x", "y", "z"],
    }
    return pd.DataFrame(columns, pd.Index(["c0", "c1", "c2"], name="barcode"))


def test_elements_are_read_as_anndata_reads_them(table, tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        with anndata.settings.override(allow_write_nullable_strings=True):
            anndata.io.write_elem(file, "obs", table)
        anndata.io.write_elem(file, "bare", table[[]])
        anndata.io.write_elem(file, "rest", {"word": "é", "graph": sparse.eye(3, format="csr")})
        for name in ("obs", "bare"):
            expected = anndata.io.read_elem(file[name])
            pd.testing.assert_frame_equal(cellsift.read_element(file[name]), expected)
        rest = cellsift.read_element(file["rest"])
    assert (rest["word"], rest["graph"].sum()) == ("é", 3)


def test_anndata_reads_what_is_written(table, tmp_path):
    uns, obsm = {"about": {"run": "é"}}, {"X_map": np.ones((3, 2), np.float32)}
    written = Annotations(table, table[[]], uns, obsm).writable()
    (tmp_path / "a.h5ad").write_bytes(written.to_bytes())
    adata = anndata.read_h5ad(tmp_path / "a.h5ad")
    expected = table.astype(object).where(table.notna(), None)
    assert adata.obs.astype(object).where(adata.obs.notna(), None).equals(expected)
    assert adata.obs["kind"].cat.ordered
    assert (adata.shape, adata.uns, adata.obsm["X_map"].sum()) == ((3, 3), uns, 6)


def test_tables_are_encoded_as_pandas_encodes_them(table):
    for part in (table, table[["note"]], table[:0]):
        expected = part.to_csv(sep="\t", index=False, lineterminator="\n")
        assert cellsift.tsv_bytes(part) == expected.encode()


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("dtype", ["<i4", ">f8", "u1"])
def test_compressed_arrays_give_the_same_slices(shuffle, dtype, tmp_path):
    values = np.random.default_rng(0).integers(200, size=1030).astype(dtype)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        stored = file.create_dataset("a", data=values, chunks=100, compression=4, shuffle=shuffle)
        quick = quickly_sliced(stored)
        assert quick is not stored
        for span in (slice(None), slice(0), slice(150, 160), slice(99, 301), slice(900, 2000)):
            np.testing.assert_array_equal(quick[span], values[span])

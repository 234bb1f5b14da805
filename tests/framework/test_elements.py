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


def test_names_of_fixed_width_byte_order_and_unknown_parts_change_nothing(table, tmp_path):
    table = table.drop(columns="note").rename(columns={"p": "é"})
    with h5py.File(tmp_path / "a.h5", "w") as file:
        anndata.io.write_elem(file, "obs", table)
        anndata.io.write_elem(file["obs"], "score", table["score"].to_numpy(">f4"))
        file["obs"].attrs["_index"] = np.bytes_("barcode")
        file["obs"].attrs["column-order"] = np.array([name.encode() for name in table])
        file["obs/kind/remark"] = file["obs/count/remark"] = 1
        pd.testing.assert_frame_equal(cellsift.read_element(file["obs"]), table)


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
    table["half"] = np.array([0.1, np.nan, 2], np.float16)
    table["big_endian"] = np.array([1, 2, 3], ">i4")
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


def test_chunks_that_were_not_compressed_or_not_written_are_read(tmp_path):
    values = np.arange(1030, dtype=np.int32)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        stored = file.create_dataset("a", data=values, chunks=100, compression=4)
        stored.id.write_direct_chunk((300,), values[300:400].tobytes(), filter_mask=1)
        np.testing.assert_array_equal(quickly_sliced(stored)[:], values)
        gappy = file.create_dataset("b", (1030,), np.int32, chunks=100, compression=4)
        gappy[100:] = values[100:]
        np.testing.assert_array_equal(quickly_sliced(gappy)[:], values * (values >= 100))


def test_numbers_that_lie_within_wider_fields_are_converted(tmp_path):
    shifted = h5py.h5t.STD_I32LE.copy()
    shifted.set_precision(16)
    shifted.set_offset(8)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        shifted.commit(file.id, b"type")
        stored = file.create_dataset("a", (300,), file["type"], chunks=100, compression=4)
        stored[:] = np.arange(300)
        np.testing.assert_array_equal(quickly_sliced(stored)[:], np.arange(300))

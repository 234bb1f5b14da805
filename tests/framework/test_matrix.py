import errno
import io
import pickle
from dataclasses import replace

import anndata
import numpy as np
import pytest
from scipy import sparse

from cellsift import Profiles, Transform
from cellsift.core.parallel import parallel_map, workers
from cellsift.io import packing, scan
from cellsift.io.reading import read_cells
from support import logged, matrix_of


@pytest.fixture
def values():
    rng = np.random.default_rng(0)
    values = rng.poisson(0.6, (90, 40)).astype(np.float32)
    values[[3, 4, 89]] = 0
    return values


@pytest.fixture(params=["csr", "csc", "dense"])
def stored(request, values):
    return {"csr": sparse.csr_matrix, "csc": sparse.csc_matrix, "dense": np.array}[request.param](
        values
    )


@pytest.mark.parametrize("place", ["memory", "held", "scratch", "streamed"])
def test_views_agree_with_numpy(values, stored, place, tmp_path, monkeypatch):
    monkeypatch.setattr(packing, "MOST_VALUES_HELD", 10**6 if place in ("memory", "held") else 0)
    if place == "streamed":  # the disk is full
        monkeypatch.setattr(packing, "_ROOM_PER_VALUE", 10**15)
    data = anndata.AnnData(stored)
    if place != "memory":
        data.write_h5ad(tmp_path / "a.h5ad")
        data = tmp_path / "a.h5ad"
    whole = read_cells(data).counts
    if place == "scratch":
        assert isinstance(whole.source.rows.values, packing.ScratchArray)
        np.testing.assert_array_equal(pickle.loads(pickle.dumps(whole)).dense(), values)
    else:
        whole = pickle.loads(pickle.dumps(whole))
    whole = replace(whole, source=replace(whole.source, block_values=50))
    rng = np.random.default_rng(1)
    for size in (2, 7, 60, 90):
        cells, genes = rng.permutation(90)[:size], rng.permutation(40)[:25]
        cells = np.sort(cells) if size % 2 == 0 else cells
        view, expected = whole.take(cells, genes), values[cells][:, genes]
        np.testing.assert_array_equal(view.dense(), expected)
        np.testing.assert_array_equal(view.sparse().toarray(), expected)
        parts, labels = zip(*view.grouped(np.arange(size)[::-1]), strict=True)
        regrouped = np.vstack([part.dense() for part in parts])
        np.testing.assert_array_equal(regrouped, expected[::-1][np.concatenate(labels)])
        np.testing.assert_array_equal(view.cells_per_gene(), (expected > 0).sum(axis=0))
        np.testing.assert_allclose(view.totals, values[cells].sum(axis=1))
        np.testing.assert_allclose(
            view.gene_moments(), [expected.mean(0), expected.var(0, ddof=1)], 1e-5, 1e-6
        )


@pytest.mark.parametrize("new_array", [np.empty, packing.ScratchArray])
def test_packed_values_are_widened_when_a_later_block_needs_it(values, new_array):
    values[70] *= 0.5
    packer = packing.Packer(40, values.size, new_array)
    for block in map(sparse.csr_array, np.split(values, 3)):
        assert packer.add(block, packing.narrowed(block.data))
    np.testing.assert_array_equal(packer.finish().read(np.arange(90)).toarray(), values)


class FullDisk(io.BytesIO):
    def write(self, content):
        raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.parametrize("fault", ["full", "missing"])
def test_the_input_is_streamed_if_the_temporary_folder_fails(values, fault, tmp_path, monkeypatch):
    anndata.AnnData(sparse.csr_matrix(values)).write_h5ad(tmp_path / "a.h5ad")
    monkeypatch.setattr(packing, "MOST_VALUES_HELD", 0)
    if fault == "full":
        monkeypatch.setattr("tempfile.TemporaryFile", lambda: io.BufferedRandom(FullDisk()))
    else:
        monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "gone"))
    np.testing.assert_array_equal(read_cells(tmp_path / "a.h5ad").counts.dense(), values)


@pytest.mark.parametrize("kind", [sparse.coo_array, sparse.csc_array, sparse.csr_matrix])
def test_blocks_are_csr_arrays_whatever_a_transform_gives(values, kind):
    class Converted(Transform):
        scale = "ln"

        def apply(self, block, totals, genes):
            return kind(block)

    (block,) = matrix_of(values).transformed(Converted()).blocks()
    assert isinstance(block, sparse.csr_array)
    np.testing.assert_array_equal(block.toarray(), values)


def test_stored_profiles_keep_sums_of_negative_values(values, tmp_path):
    counts, sums = matrix_of(values), -values[:2]
    tables = np.zeros_like(sums), sums, sums**2, np.expm1(sums)
    profiles = Profiles(np.ones(2, int), counts.genes, counts.gene_positions, *tables)
    (tmp_path / "a.npz").write_bytes(profiles.to_bytes())
    np.testing.assert_array_equal(Profiles.read(tmp_path / "a.npz").sums, sums)
    with pytest.raises(ValueError, match="1 groups were given for 2"):
        profiles.merged(np.array([0]))


def test_the_checksum_follows_the_values_not_their_storage(values, stored):
    checksum = read_cells(anndata.AnnData(values)).checksum
    assert read_cells(anndata.AnnData(stored)).checksum == checksum
    values[5, 5] += 1
    assert read_cells(anndata.AnnData(values)).checksum != checksum


def test_duplicates_and_explicit_zeros_are_tidied_in_a_copy(values):
    tidy = sparse.csr_matrix(values)
    halves = np.repeat(tidy.data / 2, 2), np.repeat(tidy.indices, 2), tidy.indptr * 2
    messy = sparse.csr_matrix(halves, shape=tidy.shape)
    messy.data[:2] = values[0, tidy.indices[0]] = 0
    counts = read_cells(anndata.AnnData(messy)).counts
    np.testing.assert_array_equal(counts.dense(), values)
    np.testing.assert_array_equal(counts.genes_per_cell, (values > 0).sum(axis=1))
    assert len(messy.data) == 2 * tidy.nnz


@pytest.mark.parametrize("late_value", [70_000, 0.5])
def test_packing_keeps_values_that_come_late_and_do_not_fit(values, late_value, monkeypatch):
    monkeypatch.setattr(scan, "BLOCK_VALUES", 200)
    values[88, 0] = late_value
    np.testing.assert_array_equal(read_cells(anndata.AnnData(values)).counts.dense(), values)


def test_normalising_a_view_uses_the_whole_cell(values):
    expected = np.log2(1 + 1e4 * values / np.maximum(values.sum(axis=1, keepdims=True), 1))
    np.testing.assert_allclose(
        logged(matrix_of(values).take(genes=np.arange(5))).dense(), expected[:, :5], 1e-6
    )


@pytest.mark.parametrize("jobs", [1, 3])
def test_nested_parallel_maps_keep_order_and_pass_errors_on(jobs):
    with workers(jobs):
        sums = parallel_map(lambda n: sum(parallel_map(abs, range(n))), range(40))
        assert list(sums) == [n * (n - 1) // 2 for n in range(40)]
        with pytest.raises(ZeroDivisionError):
            list(parallel_map(lambda n: list(parallel_map(lambda m: 1 / m, range(n))), range(9)))

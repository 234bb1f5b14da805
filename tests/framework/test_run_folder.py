import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cellsift
from support import QUICK


def assert_same(loaded, result):
    for name in ("cells", "clusters", "markers", "nodes"):
        pd.testing.assert_frame_equal(
            getattr(loaded, name), getattr(result, name), check_dtype=False
        )
    assert (loaded.recipe, loaded.run) == (result.recipe, result.run)
    assert (loaded.tree, loaded.taxonomy) == (result.tree, result.taxonomy)
    assert loaded.metadata.astype(str).to_dict("list") == result.metadata.astype(str).to_dict(
        "list"
    )
    np.testing.assert_equal(loaded.embeddings, result.embeddings)
    assert loaded.files == result.files
    assert (loaded.reference.values != result.reference.values).nnz == 0
    for name in ("cells", "genes", "scale"):
        np.testing.assert_equal(getattr(loaded.reference, name), getattr(result.reference, name))


def test_awkward_text_survives_and_is_no_formula(adata, tmp_path):
    awkward = ["=1+1", "NA", "'quoted", "a\tb", 'say "x"', "-2", "@x", "007", "line\nbreak", "é"]
    adata.obs_names = [*awkward, *adata.obs_names[10:]]
    adata.var_names = [f"=g(1,{n})" for n in range(adata.n_vars)]
    adata.obs["cluster"], adata.obs["sample"] = "mine", ["=1+1", "../x"] * 300
    result = cellsift.run(adata, "arbol", output=tmp_path / "out", report=False)
    assert_same(cellsift.load(tmp_path / "out"), result)
    assert list(result.to_anndata().obs["input_cluster"].unique()) == ["mine"]
    for path in (tmp_path / "out").glob("*.tsv"):
        fields = pd.read_csv(path, sep="\t", dtype=str).stack()
        assert not fields.str.match("[=@+]").any(), path


def test_newick_quotes_names():
    tree = cellsift.Tree.from_paths([(0,), (1, 0), (1, 1)])
    assert tree.newick({"T0C0.T1C0": "it's (a, b)"}) == (
        "('it''s (a, b)':1,(T0C0.T1C1.T2C0:1,T0C0.T1C1.T2C1:1)T0C0.T1C1:1)T0C0;\n"
    )


def test_the_stored_recipe_repeats_the_run(h5ad, tmp_path):
    first = cellsift.run(
        h5ad,
        "icgs2",
        set={"sample": "random", "sample.size": 300},
        output=tmp_path / "a",
        report=False,
    )
    assert cellsift.run(h5ad, tmp_path / "a/recipe.yaml", report=False).cells.equals(first.cells)


def test_overwrite_replaces_only_our_files(adata, tmp_path):
    out = tmp_path / "out"
    cellsift.run(adata, "arbol", output=out)
    (out / "notes.txt").write_text("mine")
    with pytest.raises(cellsift.InputError, match="--overwrite"):
        cellsift.run(adata, QUICK, output=out)
    cellsift.run(adata, QUICK, output=out, overwrite=True)
    assert (out / "notes.txt").read_text() == "mine"
    assert not any((out / name).exists() for name in ("taxonomy.nwk", "report.html", "figures"))

    (out / "arbol").mkdir()
    (out / "arbol/tiers.tsv").write_text("mine")
    with pytest.raises(cellsift.InputError, match="not written by cellsift"):
        cellsift.run(
            adata, {"steps": QUICK["steps"] | {"write": "arbol"}}, output=out, overwrite=True
        )
    assert (out / "arbol/tiers.tsv").read_text() == "mine"

    (tmp_path / "recipe.yaml").write_text("mine")
    with pytest.raises(cellsift.InputError, match="not written by cellsift"):
        cellsift.run(adata, QUICK, output=tmp_path, overwrite=True)


def test_a_failed_write_leaves_the_earlier_run_whole(adata, tmp_path, monkeypatch):
    result = cellsift.run(adata, QUICK, output=tmp_path)

    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(OSError, match="No space"):
        cellsift.run(adata, QUICK, set={"cluster.resolution": 3}, output=tmp_path, overwrite=True)
    assert_same(cellsift.load(tmp_path), result)


def test_a_newer_format_is_refused(adata, tmp_path):
    cellsift.run(adata, QUICK).save(tmp_path)
    record = json.loads((tmp_path / "run.json").read_text())
    (tmp_path / "run.json").write_text(json.dumps(record | {"format_version": 99}))
    with pytest.raises(cellsift.InputError, match="newer cellsift"):
        cellsift.load(tmp_path)


def test_no_report_leaves_out_the_umap_figures_and_page_alone(adata, tmp_path):
    def names(folder):
        paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
        return {path.parts[0] for path in paths}

    settings = {"write": ["report", "arbol"]}
    whole = cellsift.run(adata, "icgs2", set=settings, output=tmp_path / "a")
    bare = cellsift.run(adata, "icgs2", set=settings, output=tmp_path / "b", report=False)
    assert names(tmp_path / "a") ^ names(tmp_path / "b") == {"report.html"}
    assert set(whole.embeddings) ^ set(bare.embeddings) == {"X_umap"}
    assert whole.cells.equals(bare.cells)


@pytest.mark.parametrize("name", ["../x", "/x", "cells.tsv", ".cellsift/x"])
def test_a_writer_stays_in_its_place(adata, registry, name):
    @cellsift.register
    class Stray(cellsift.Writer):
        name = "stray"
        path: str

        def run(self):
            return {self.path: b""}

    with pytest.raises(cellsift.StepError, match="relative paths of its own"):
        cellsift.run(adata, {"steps": QUICK["steps"] | {"write": {"use": "stray", "path": name}}})


def test_writers_come_last():
    with pytest.raises(cellsift.RecipeError, match="before the `write` steps"):
        cellsift.load_recipe({"steps": QUICK["steps"] | {"write": "arbol", "embed": "umap"}})


def test_a_stages_table_becomes_a_file(adata, tmp_path):
    adata.obs["sample"] = ["a", "b"] * 300
    cellsift.run(adata, QUICK, set={"filter": "qc"}, output=tmp_path)
    assert list(pd.read_csv(tmp_path / "tables/qc.tsv", sep="\t")["sample"]) == ["a", "b"]


def test_a_folder_of_format_1_still_opens(tmp_path):
    """The archive was written by version 0.1.0, from simulated cells. It must never be replaced."""
    shutil.unpack_archive(Path(__file__).with_name("run-format-1.zip"), tmp_path)
    result = cellsift.load(tmp_path)
    assert list(result.clusters["cells"]) == sorted(
        result.metadata["label"].value_counts(), reverse=True
    )
    assert result.taxonomy.leaves == result.tree.leaves
    assert result.reference is not None
    assert cellsift.load_recipe(result.recipe).name == "arbol"


@pytest.mark.skipif(sys.platform == "win32", reason="limits the size of files")
def test_running_out_of_room_is_an_error_not_a_crash(h5ad, tmp_path):
    result = cellsift.run(h5ad, QUICK, output=tmp_path / "out")
    code = (
        "import resource, sys; from cellsift.cli import main\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)); sys.exit(main(sys.argv[1:]))"
    )
    options = ["-o", tmp_path / "out", "--overwrite", "--no-cache", "--no-report"]
    done = subprocess.run(
        [sys.executable, "-B", "-c", code, "run", "one-cluster", h5ad, *options],
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr.splitlines()[-1]) == (
        1,
        "cellsift: [Errno 27] File too large",
    )
    assert_same(cellsift.load(tmp_path / "out"), result)

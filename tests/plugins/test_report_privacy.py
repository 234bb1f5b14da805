"""The writers' files are passed on, so they hold no unused metadata and no folder names."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cellsift
from cohorts import analysed, only, small_cohort
from pages import page_data, page_text
from support import QUICK, simulated

FOLDER = "Okafor, lab's (2024) biopsies"


class Telltale(cellsift.Annotator):
    """Puts paths wherever a stage can."""

    name = "telltale"

    file: Path

    def run(self, tree, notes):
        beside = self.file.with_name("other.txt")
        table = cellsift.read_table(self.file)
        notes.notice(f"Read {self.file}, but not '{beside}'.")
        notes.record(components=[str(beside)])
        notes.table("files", table.assign(path=str(beside)))
        return table.iloc[:0, :0]


def colourings(result):
    data = page_data(result.files["report.html"].decode())
    return {
        column["name"]: data[f"column/{number}"]
        for number, column in enumerate(data["overview"]["columns"])
        if column["section"] == "Metadata"
    }


def test_no_secret_column_and_no_folder_in_any_written_file(tmp_path):
    folder = tmp_path / FOLDER
    folder.mkdir()
    adata = simulated(300, 3, batches=2)
    adata.obs["patient_surname"] = np.repeat(["Zebulon", "Quennell"], 150)
    adata.obs["weight_in_stones"] = np.linspace(7, 17, 300)
    adata.obs["ward"] = adata.obs["site"] = np.tile(["north", "south"], 150)
    adata.write_h5ad(folder / "cells.h5ad")
    (folder / "list.tsv").write_text("a\tb\n1\t2\n")
    steps = QUICK["steps"] | {
        "annotate": {"use": "rank_score", "type_key": "label"},
        "tell": {"kind": "annotate", "use": "telltale", "file": str(folder / "list.tsv")},
        "embed": {"use": "umap", "epochs": 10},
        "write": {"use": ["report", "altanalyze", "arbol"], "color_by": ["ward"]},
    }
    with cellsift.isolated_registry():
        cellsift.register(Telltale)
        keys = {"sample_key": "site", "batch_key": "batch"}
        run = cellsift.run(folder / "cells.h5ad", {"steps": steps}, output=folder / "out", **keys)
        edits = {"run": run.run["id"], "edits": [{"rename": {run.clusters["leaf"][0]: "Renamed"}}]}
        curated = cellsift.curate(folder / "out", edits)

    for result in (run, curated):
        assert set(colourings(result)) == {"site", "batch", "label", "ward"}
        assert colourings(result)["ward"]["categories"] == ["north", "south"]
        for name in (
            "cells.h5ad",
            "Read list.tsv, but not",
            '"other.txt"',
            "file: list.tsv",
        ):
            assert name in page_text(result.files["report.html"].decode())
        written = {name: data for name, data in result.files.items() if name != "tables/files.tsv"}
        written["report.html"] += page_text(written["report.html"].decode()).encode()
        assert b"cell17" not in written["report.html"]
        # Only numeric codes are packed, and they are checked above through their columns' names.
        for secret in ("Okafor", "biopsies", tmp_path.name, "Zebulon", "surname", "in_stones"):
            assert [name for name, data in written.items() if secret.encode() in data] == []
        assert "patient_surname" in result.metadata
        assert FOLDER in result.run["input"]["paths"][0]


class Gossip(cellsift.Analyzer):
    """Puts paths wherever an analysis can."""

    name = "gossip"

    file: Path

    def run(self, notes):
        notes.notice(f"Read {self.file}.")
        table = pd.DataFrame({str(self.file): [self.file]})
        return cellsift.Findings(f"On {self.file}", f"From {self.file}.", {"files": table})


@pytest.mark.parametrize("variables", [[], ["severity"]])
def test_no_unused_column_and_no_folder_in_the_page_of_an_analysis(registry, tmp_path, variables):
    cellsift.register(Gossip)
    file = tmp_path / FOLDER / "list.tsv"
    file.parent.mkdir()
    file.touch()
    _, patients, _, run = small_cohort()
    patients = patients.assign(
        surname=[f"Zebulon{n}" for n in range(10)], ward=["northern", "southern"] * 5
    )
    gossip = {"file": str(file)}
    steps = {"gossip": gossip, "pca": {"use": "composition_pca", "variables": variables}}
    analysed(steps, metadata=patients, output=tmp_path / "cohort")
    cellsift.compare(run, run, only(gossip=gossip), output=tmp_path / "compare")
    for folder in ("compare", "cohort"):
        page = page_text((tmp_path / folder / "report.html").read_text("utf-8"))
        assert page.count("list.tsv") == 5
        assert [word for word in ("Okafor", tmp_path.name, "Zebulon") if word in page] == []
    assert ("northern" in page) == ("surname" in page) == (not variables)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("/data/Smith lab/a.gmt", "a.gmt"),
        ("read /data/x/a.txt and /home/y/b.txt.", "read a.txt and b.txt."),
        (r"in 'C:\Users\Jo Smith\a.txt'", "in 'a.txt'"),
        (r"(\\server\share\a.txt)", "(a.txt)"),
        ("file=~/trial/a.txt", "file=a.txt"),
        ("CD4/CD8 / 2, tables/qc.tsv, https://example.org/a/b", None),
    ],
)
def test_folders_are_cut_from_text(text, expected):
    assert cellsift.without_folders(text) == (expected or text)

import json
import re
import shlex
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import cellsift
from cohorts import analysed, known_run, only, small_cohort
from pages import page_data, page_text
from support import QUICK, ROOT, labelled, optional_module

COMPOSITION = {"composition": {}}


@pytest.fixture
def patients():
    return small_cohort()[1].copy()


@pytest.fixture
def tally(registry):
    @cellsift.register
    class Tally(cellsift.Analyzer):
        name = "tally"

        table: str = "counts"
        broken: bool = False

        def run(self, composition):
            figures = {"figure": lambda figure: 1 / 0} if self.broken else {}
            return cellsift.Findings("Tally", "Counted.", {self.table: composition}, figures)


def test_the_tutorial(cli, tmp_path, monkeypatch):
    optional_module("gseapy")
    monkeypatch.chdir(tmp_path)
    text, printed = (ROOT / "docs/cohort-tutorial.md").read_text(encoding="utf-8"), ""
    names = {}
    for language, code in re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(code, names)
        for line in code.replace("\\\n", "").splitlines() if language == "sh" else ():
            program, *words = shlex.split(line)
            if program == "python":
                subprocess.run([sys.executable, ROOT / words[0], *words[1:]], check=True)
            else:
                printed += cli(*words)
    assert "towards the top of bulk.tsv" in printed
    options = {"metadata": "cohort/patients.csv", "group": "response", "type_key": "type"}
    slow = dict.fromkeys(["topics", "cell_pseudotime", "hellinger", "expression"], "none")
    paper = cellsift.analyze(names["run"], "paper", set=slow, **options)
    leading = paper["signature"].tables["genes"]["cluster"].unique()[:3]
    assert names["planted"][leading].all()
    assert names["rho"] > 0.75
    assert names["severity_vector"].head(3)["shifted"].all()
    page = (tmp_path / "cohort/analysis/report.html").read_text(encoding="utf-8")
    sections = page_data(page)["sections"]
    assert len(sections) == 8
    assert not re.search("https?:", page)
    files = json.loads((tmp_path / "cohort/analysis/analysis.json").read_text())["analysis_files"]
    figures = [figure for section in sections for figure in section["figures"]]
    assert sum(name.endswith(".pdf") for name in files) == len(figures) > 6


def test_compare_on_the_command_line(cli, h5ad, tmp_path):
    for name, resolution in (("a", 0.3), ("b", 2)):
        cellsift.run(h5ad, QUICK, set={"cluster.resolution": resolution}, output=tmp_path / name)
    command = ["compare", tmp_path / "a", tmp_path / "b", "--set", "correspondence.trees=5"]
    assert "Over 600 shared cells" in cli(*command, "-o", tmp_path / "out")
    assert (tmp_path / "out/correspondence/dot_plot.pdf").exists()
    assert "Choose a new folder" in cli(*command, "-o", tmp_path / "a", "--overwrite", status=2)
    h5ad.rename(tmp_path / "moved.h5ad")
    assert "Skipped correspondence" in cli(*command, "-o", tmp_path / "without")


@pytest.mark.parametrize("command", ["analyze", "paper", "compare"])
def test_jobs_do_not_change_the_results(command, patients):
    adata, _, _, run = small_cohort()

    def tables(jobs):
        if command == "compare":
            settings = {"correspondence.trees": 25, "correspondence.folds": 2}
            settings |= {"correspondence.tree_cells": 100}
            found = cellsift.compare(run, run, data_a=adata, data_b=adata, set=settings, jobs=jobs)
        else:
            options = {"metadata": patients, "group": "response", "data": adata, "jobs": jobs}
            quick = (
                {"topics.types": ["T0C0.T1C0"], "topics.rounds": 10} if command == "paper" else {}
            )
            recipe = "paper" if command == "paper" else "cohort"
            found = cellsift.analyze(run, recipe, set=quick, **options)
        return [table for findings in found.values() for table in findings.tables.values()]

    for one, three in zip(tables(1), tables(3), strict=True):
        pd.testing.assert_frame_equal(one, three, check_exact=True)


def test_the_patients_of_a_real_cohort():
    adata = labelled("vangalen_aml")
    run = cellsift.run(adata, QUICK, sample_key="batch")
    patients = pd.DataFrame({"arm": [*"ab"] * 7 + [None]}, sorted(set(adata.obs["batch"])))
    found = cellsift.analyze(run, metadata=patients, group="arm", data=adata)
    assert found["composition"].tables["abundance"]["cells"].sum() == len(adata)
    assert len(found["pseudotime"].tables["samples"]) == 15
    assert any("No 'arm' is given for AML997-D0" in notice for notice in found.notices)


def test_metadata_that_do_not_match_are_listed(patients):
    with pytest.raises(cellsift.InputError, match=r"run: P02\. Only in the metadata: P2\."):
        analysed(COMPOSITION, metadata=patients.replace("P02", "P2"))
    twice = pd.concat([patients, patients[:2].assign(response="none")])
    with pytest.raises(cellsift.InputError, match=r"'response': P01 \(.*none\), P02 \("):
        analysed(COMPOSITION, metadata=twice)
    with pytest.raises(cellsift.InputError, match=r"more than one 'type': P01 .* P10"):
        analysed(COMPOSITION, group="type")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"group": "respnse"}, "Did you mean 'response'"),
        ({"group": "severity"}, "differs for every sample"),
        ({"group_order": ["full", "parial"]}, "Did you mean 'partial'"),
        ({"group_order": ["full"]}, "must name each once"),
        ({"sample_key": "donor"}, "unknown column of the run"),
        ({"type_key": "typ"}, "Did you mean 'type'"),
        ({"level": "0"}, "the level must be"),
        ({"set": {"composition.fdr": 2}}, "composition.fdr"),
        ({"set": {"composition": "correspondence"}}, "which this command does not give"),
        ({"set": {"composition": "pseudobulk"}, "group": None}, "with --group"),
        ({"set": {"composition": "pseudobulk"}, "data": None}, "with --input"),
    ],
)
def test_faults_in_the_options(options, message, tmp_path):
    with pytest.raises(cellsift.InputError, match=message):
        analysed(COMPOSITION, output=tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_slips_in_the_metadata_are_named(patients):
    patients["age"] = ["<5", *range(9)]
    assert "'age' (it holds <5)" in analysed({"composition_pca": {}}, metadata=patients).notices[-1]
    patients.loc[0, "response"] = "Full"
    with pytest.raises(cellsift.InputError, match="look like one: Full, full"):
        analysed(COMPOSITION, metadata=patients)


def test_another_input_is_refused():
    with pytest.raises(cellsift.InputError, match="not the run's input"):
        analysed({"pseudobulk": {}}, data=small_cohort()[0][1:].copy())


def test_numbers_as_sample_names_and_a_spreadsheets_table(patients, tmp_path):
    adata = small_cohort()[0].copy()
    adata.obs["patient"] = adata.obs["patient"].str[1:].astype(float)
    table = patients.assign(patient=range(1, 11), severity=patients["severity"] / 7)[::-1]
    table.rename(columns={"patient": "ID"}).to_csv(
        tmp_path / "p.csv", sep=";", decimal=",", index=False
    )
    steps = {"pca": "composition_pca"}
    found = analysed(steps, adata, metadata=tmp_path / "p.csv")["pca"].tables["clinical"]
    pd.testing.assert_frame_equal(found, analysed(steps)["pca"].tables["clinical"])


def test_small_groups_are_pointed_out(patients):
    patients["response"] = [*"aaabbbcccc"]
    found = analysed(
        {
            "composition": {"test": "mann_whitney"},
            "hellinger": {},
            "pseudobulk": {"min_samples": 4},
        },
        metadata=patients,
    )
    for step in ("composition", "hellinger"):
        assert (
            "a (n = 3) and b (n = 3) are too small to reach significance" in found[step].notices[0]
        )
    assert "36 of 36 comparisons are too small" in found["pseudobulk"].notices[0]


def test_three_groups_are_ranked_only_in_a_given_order(patients):
    patients["response"] = pd.cut(patients["severity"], 3, labels=["mild", "bad", "worst"]).astype(
        str
    )
    steps, options = {"pca": "composition_pca"}, {"metadata": patients}
    assert "response" not in set(analysed(steps, **options)["pca"].tables["clinical"]["variable"])
    ranked = analysed(steps, group_order=["mild", "bad", "worst"], **options)["pca"].tables[
        "clinical"
    ]
    assert ranked["rho"][ranked["variable"] == "response"].max() > 0.7


def test_levels_and_cells_that_are_left_out(patients):
    run = small_cohort()[3]
    cells, metadata = run.cells.copy(), run.metadata.copy()
    cells.loc[:299, ["cluster", "leaf", "tier1"]] = pd.NA
    metadata.loc[metadata.index[-5:], "patient"] = np.nan
    found = cellsift.analyze(
        replace(run, cells=cells, metadata=metadata), metadata=patients, level=1
    )
    clusters = found["composition"].tables["clusters"].set_index("node")
    assert clusters["cells"].to_dict() == run.cells["tier1"][300:-5].value_counts().to_dict()
    for words in ("300 cells of run", "5 cells have no 'patient'", "No cell of P01", "one type"):
        assert any(words in notice for notice in found.notices)


def test_users_text_stays_text(patients, tmp_path):
    nasty = r"=<script>$\frac$"
    adata = small_cohort()[0].copy()
    adata.obs["type"] = adata.obs["type"].replace("type0", f"../{nasty}")
    patients = patients.replace("full", nasty)
    analysed(COMPOSITION, adata, metadata=patients, type_key="type", output=tmp_path)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "=<script" not in page
    assert "=<script>" in page_text(page)
    assert f"\t'{nasty}" in (tmp_path / "composition/tests.tsv").read_text()


@pytest.mark.usefixtures("tally")
def test_overwrite_replaces_only_an_analysis_own_files(tmp_path):
    def files():
        return {
            str(p.relative_to(tmp_path)): p.read_bytes() for p in tmp_path.rglob("*") if p.is_file()
        }

    analysed({"old": "tally", "tally": {}}, output=tmp_path)
    (tmp_path / "tally/mine.tsv").write_text("mine")
    before, again = files(), {"output": tmp_path, "overwrite": True}
    with pytest.raises(cellsift.InputError, match="add --overwrite"):
        analysed({"tally": {}}, output=tmp_path)
    with pytest.raises(cellsift.InputError, match=r"mine\.tsv is not part"):
        analysed({"tally": {"table": "mine"}}, **again)
    with pytest.raises(ZeroDivisionError):
        analysed({"tally": {"broken": True}}, **again)
    with pytest.raises(cellsift.StepError, match="names of letters"):
        analysed({"tally": {"table": "../escape"}}, **again)
    assert files() == before
    analysed({"tally": {}}, **again)
    assert set(files()) == set(before) - {"old/counts.tsv"}
    assert not (tmp_path / "old").exists()


def test_recipes_extend_and_repeat(tmp_path):
    (tmp_path / "mine.yaml").write_text(
        "extends: paper\nsteps:\n  gsea: null\n  pca: {components: 4}\n"
        "  overall: {use: cooccurrence, denominator: all, after: composition}\n"
    )
    plan = cellsift.load_recipe(tmp_path / "mine.yaml", {"hellinger": "none"})
    stages = {step.id: stage for step in plan.steps for stage in step.stages}
    assert list(stages).index("overall") == list(stages).index("composition") + 1
    assert not {"gsea", "hellinger"} & set(stages)
    assert (stages["pca"].components, stages["expression"].name) == (4, "cell_wilcoxon")
    assert cellsift.load_recipe(plan.describe()) == plan


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("extends: mine.yaml", "circular"),
        ("extends: cohorts", "Did you mean 'cohort'"),
        (
            "extends: cohort\nsteps:\n  pca: {componets: 3}",
            r"mine\.yaml:3.*Did you mean 'components'",
        ),
        ("steps:\n  ../up: composition", "names a folder"),
        ("steps:\n  pseudotime: {}\n  cell_wilcoxon: {}", "Put a `normalize` step"),
        ("step: {}", "Did you mean 'steps'"),
    ],
)
def test_faults_in_recipes(tmp_path, text, message):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(cellsift.RecipeError, match=message):
        cellsift.load_recipe(tmp_path / "mine.yaml")


@pytest.mark.parametrize("seed", range(12))
def test_any_small_ragged_cohort_is_analysed(seed):
    rng = np.random.default_rng(seed)
    adata = small_cohort()[0][rng.choice(3000, rng.integers(20, 300), replace=False)].copy()
    adata.obs["state"] //= rng.choice([1, 2, 4])
    samples = rng.integers(2, 9)
    adata.obs["patient"] = rng.choice(samples, len(adata), p=rng.dirichlet(np.full(samples, 2)))
    adata.obs["arm"] = adata.obs["patient"].factorize()[0] % 2
    run = known_run(adata, sample_key="patient")
    found = cellsift.analyze(run, "paper" if seed % 2 else "cohort", group="arm", data=adata)
    shares = found["composition"].tables["abundance"]
    assert shares["cells"].sum() == len(adata)
    np.testing.assert_allclose(shares.groupby("sample")["cpm_all"].sum(), 1e6)
    for table in (
        table for each in found.values() for table in each.tables.values() if "p" in table
    ):
        assert table["p"].dropna().between(0, 1 + 1e-9).all()
    compared = cellsift.compare(run, run, only(label_entropy={}))
    assert not compared["label_entropy"].tables["entropy"]["entropy"].any()

"""What goes into report.html."""

import re
import string

import numpy as np
import pandas as pd
import pytest

import cellsift
from cellsift.page.cell_columns import categories_of
from cellsift.page.methods import methods
from cellsift.page.packing import packed_numbers, size_of
from cellsift.page.phrases import phrases
from pages import SCRIPT, numbers_of, page_data
from support import QUICK, simulated


def test_the_evidence_of_a_split_is_that_of_its_cells(blood):
    result = cellsift.load(blood)
    page = result.files["report.html"].decode()
    assert SCRIPT not in page
    groups = page_data(page)["overview"]["groups"]
    first, second = (groups[side] for side in groups[-1]["sides"])
    best = groups[-1]["split"]["genes"][0][0]
    detected = cellsift.expression(result, best["gene"])[best["gene"]].to_numpy() > 0
    for side, share in ((first, "share_in"), (second, "share_out")):
        cells = result.cells["tier1"] == side["node"]
        assert best[share] == pytest.approx(detected[cells].mean(), abs=1e-3)
    odds = result.nodes.set_index("node")["log_odds"][first["node"]]
    assert f"{min(1 / (1 + np.exp(-odds)), 0.99):.0%}" in groups[-1]["split"]["evidence"][0]


def test_a_recursions_split_says_why_and_odd_columns_are_shown():
    adata = simulated(300, 2)
    adata.obs["tags"] = [["a"], ["b", "c"]] * 150
    adata.obs["donor"] = pd.Categorical([10, 9] * 150)
    settings = {"tiers.max_depth": 1, "refine.test_root": True, "refine.genes": 1}
    settings |= {"refine.min_effect": 0.5}
    result = cellsift.run(adata, "arbol", set=settings, report=False)
    data = page_data(cellsift.report_page(result, color_by=["tags", "donor"]))
    split = data["overview"]["groups"][-1]["split"]
    assert re.search(r"resolution [\d.]+, .* have \d+ and \d+ genes", " ".join(split["evidence"]))
    assert len(split["recorded"]["silhouettes"]) > 1
    shown = [
        part["categories"]
        for key, part in data.items()
        if key.startswith("column") and "categories" in part
    ]
    assert ["9", "10"] in shown
    assert ["['a']", "['b', 'c']"] in shown


@pytest.mark.parametrize(
    ("values", "names"),
    [
        (np.float32([0.2, 0.1, np.nan, 0.2]), ["0.1", "0.2"]),
        (pd.Categorical([10, 9, None, 10]), ["9", "10"]),
        (pd.Categorical(["a", "z", None, "a"], ["unused", "z", "a"], ordered=True), ["z", "a"]),
        (pd.array([True, False, None, True]), ["False", "True"]),
        (["P10", "P2", None, "P10"], ["P2", "P10"]),
    ],
)
def test_each_cell_has_its_category(values, names):
    found, codes = categories_of(pd.Series(values), 5)
    assert (found, codes.tolist()) == (names, [1, 0, -1, 1])
    found, codes = categories_of(pd.Series(values), 1)
    assert (found, codes.tolist()) == (names[1:], [0, -1, -1, 0])


def test_a_small_page_holds_named_genes_and_markers_first(adata):
    noise = [f"noise{n}" for n in range(40)]
    adata.obs[noise] = np.random.default_rng(0).random((600, 40))
    report = {"use": "report", "megabytes": 0.04, "color_by": noise, "show_genes": ["gene999"]}
    result = cellsift.run(adata, {"steps": QUICK["steps"] | {"write": report}})
    data = page_data(result.files["report.html"].decode())
    assert size_of([data[key] for key in data if key.startswith(("column", "genes"))]) < 40_100
    assert "noise39" in data["overview"]["leftOut"]
    held = [result.genes.index[gene] for block in data["genes"] for gene in block["genes"]]
    assert held[0] == "gene999"
    assert {gene for genes in result.top_markers(2) for gene in genes} <= set(held)
    assert len(held) < 500
    with pytest.raises(cellsift.InputError, match="lacks: CD999"):
        cellsift.run(adata, "auto", set={"write.show_genes": ["CD999"]})


@pytest.mark.parametrize("seed", range(5))
def test_numbers_survive_packing(seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=50) * 10.0 ** rng.integers(-6, 9)
    values[rng.random(50) < 0.2] = np.nan
    step = (np.nanmax(values) - np.nanmin(values)) / 1000
    np.testing.assert_allclose(numbers_of(packed_numbers(values, 1000)), values, atol=step)
    counts = rng.integers(900, size=50).astype(float)
    np.testing.assert_array_equal(numbers_of(packed_numbers(counts, 1000)), counts)


def test_every_phrase_fits_its_stage(registry):
    for key, phrase in {**phrases()["parts"], **phrases()["methods"]}.items():
        known = {*registry.stage(*key.split(".")).model_fields, "cite", "batch_key", None}
        for text in [phrase] if isinstance(phrase, str) else phrase.values():
            assert {field for _, field, _, _ in string.Formatter().parse(text)} <= known, key
    steps = (
        step
        for name in ("auto", "icgs2", "arbol", "leiden")
        for step in cellsift.load_recipe(name).steps
    )
    stock = {f"{stage.kind}.{stage.name}" for step in steps for stage in step.stages}
    assert stock - set(phrases()["methods"]) <= {"profile.sums", "write.report"}


def test_the_methods_say_only_what_ran():
    adata = simulated(300, 3, batches=2)
    plain, joined = (
        methods(cellsift.run(adata, "auto", report=False, batch_key=key)) for key in (None, "batch")
    )
    for words in ("Harmony", "stability", "predicted", "cell-cycle", "UMAP", "a sample of"):
        assert words not in plain["paragraph"]
    assert "(batch) were removed with Harmony [1]" in joined["paragraph"]
    assert joined["references"][0].startswith("Korsunsky")

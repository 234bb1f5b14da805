import inspect
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import cellsift
from cellsift.stages import hooks
from support import QUICK, ROOT, ari

NESTED = {
    "steps": {
        "filter": "basic",
        "tiers": {
            "recurse": {"min_cells": 50, "max_depth": 2},
            "steps": {
                **{step: QUICK["steps"][step] for step in ("normalize", "select", "reduce")},
                "cluster": {"use": "kmeans", "clusters": 2},
            },
        },
    }
}


def with_step(step, after, **spec):
    entries = list(QUICK["steps"].items())
    entries.insert(list(QUICK["steps"]).index(after) + 1, (step, spec))
    return {"steps": dict(entries)}


def test_every_cell_has_a_row_and_the_input_is_untouched(adata):
    adata.X = adata.X.multiply(np.arange(600)[:, None] != 7).tocsr()
    before = adata.copy()
    cells = cellsift.run(adata, QUICK).cells
    assert list(cells["cell"]) == list(adata.obs_names)
    assert cells.loc[7, "status"] == "filtered:empty"
    assert list(np.flatnonzero(cells["cluster"].isna())) == [7]
    assert cells["cluster"].value_counts().sort_index().is_monotonic_decreasing
    assert (adata.X != before.X).nnz == 0
    assert adata.obs.equals(before.obs)


def test_recursion_builds_a_tree_of_partitions(adata):
    result = cellsift.run(adata, NESTED)
    assert ari(adata.obs["lineage"], result.cells["tier1"].factorize()[0]) > 0.98
    assert ari(adata.obs["label"], result) > 0.95
    nodes = result.nodes.set_index("node")
    below = nodes.groupby("parent")["cells"].sum()
    assert list(below) == list(nodes.loc[below.index, "cells"])
    assert set(result.clusters["stop"]) == {"tier 2 is the deepest"}


def test_a_failing_node_stops_the_run_and_is_named(adata, registry):
    @cellsift.register
    class Fragile(cellsift.Selector):
        name = "fragile"

        def run(self, tier):
            return np.arange(100 // (1 - tier))

    with pytest.raises(
        cellsift.StepError, match=r"'select' \(fragile\) at T0C0.T1C\d failed: ZeroDivision"
    ):
        cellsift.run(adata, NESTED, set={"select": "fragile"})


@pytest.mark.parametrize("returned", [[], [1, 1], [-1], [10**6], [0.5], None])
def test_what_a_stage_returns_is_checked(adata, registry, returned):
    @cellsift.register
    class Wrong(cellsift.Selector):
        name = "wrong"

        def run(self):
            return returned and np.array(returned)

    with pytest.raises(cellsift.StepError, match="'wrong' must return"):
        cellsift.run(adata, QUICK, set={"select": "wrong"})


def test_a_stage_sees_only_the_columns_that_it_names_and_cannot_write(adata, registry):
    seen = []

    @cellsift.register
    class Spy(cellsift.Refiner):
        name = "spy"
        column: cellsift.Column = "batch"

        def run(self, clusters, metadata, points):
            seen.append(
                (list(metadata.columns), clusters.labels.flags.writeable, points.flags.writeable)
            )
            return clusters

    recipe = with_step("refine", "cluster", use="spy")
    cellsift.run(adata, recipe)
    assert seen == [(["batch"], False, False)]
    with pytest.raises(cellsift.InputError, match="Did you mean 'batch'"):
        cellsift.run(adata, recipe, set={"refine.column": "btach"})


def test_cells_filtered_inside_a_sample_keep_their_rows(adata, registry):
    @cellsift.register
    class Odd(cellsift.Filter):
        name = "odd"

        def run(self, counts):
            return cellsift.Keep(cells=counts.cell_positions % 7 > 0)

    steps = {"filter": "basic", "normalize": "log_cp10k", "sample": {"use": "random", "size": 400}}
    steps |= {"odd": {"kind": "filter", "use": "odd"}} | {
        k: QUICK["steps"][k] for k in ("select", "reduce", "cluster")
    }
    cells = cellsift.run(adata, {"steps": steps | {"assign": "linear_svm"}}).cells
    gone = cells["status"] == "filtered:odd"
    assert 30 < gone.sum() < 86
    assert (np.flatnonzero(gone) % 7 == 0).all()
    assert ari(adata.obs["label"][~gone.to_numpy()], cells["cluster"][~gone]) > 0.95


def test_seeds(adata):
    def sampled(**options):
        settings = {"sample": "random", "sample.size": 200, "select": "dispersion"}
        return np.isnan(
            cellsift.run(adata, "icgs2", set=settings, report=False, **options).embeddings[
                "X_reduced"
            ][:, 0]
        )

    assert np.array_equal(sampled(rng=1), sampled(rng=1, jobs=1))
    assert not np.array_equal(sampled(rng=1), sampled(rng=2))


def test_every_hook_is_called_and_documented(adata, registry, tmp_path):
    names = [name for name in vars(hooks) if name.startswith("cellsift_")]
    called = set()
    plugin = SimpleNamespace()

    def noting(name):
        return cellsift.hookimpl(lambda: called.add(name) or ())

    for name in names:
        setattr(plugin, name, noting(name))
    registry.add_plugin(plugin, "spy")
    cellsift.run(adata, {"steps": NESTED["steps"] | {"write": "report"}}, output=tmp_path)
    with pytest.raises(cellsift.InputError):
        cellsift.run(adata, QUICK, set={"cluster": "hopach", "cluster.max_points": 5})
    assert called == set(names)
    manual = (ROOT / "docs/plugins.md").read_text()
    assert all(name in manual and inspect.getdoc(getattr(hooks, name)) for name in names)


def test_a_plugin_cannot_shadow_a_built_in(registry):
    def offer(package, stage_name):
        class Mine(cellsift.Sampler):
            name = stage_name

            def run(self):
                return np.arange(10)

        registry.add_stage(Mine, package)
        return Mine

    built_in, mine = registry.stage("sample", "random"), offer("lab", "random")
    assert registry.stage("sample", "random") is built_in
    assert registry.stage("sample", "lab:random") is mine
    assert cellsift.load_recipe("icgs2", {"sample": "lab:random"}).describe()["steps"][
        "sample"
    ] == {"use": "lab:random"}
    offer("one", "twin"), offer("two", "twin")
    with pytest.raises(cellsift.RecipeError, match="Write one:twin or two:twin"):
        registry.stage("sample", "twin")


def test_scanpy_conventions(adata):
    assert cellsift.tl.cluster(adata, QUICK, key_added="mine", copy=True) is not adata
    assert "mine" not in adata.obs
    assert cellsift.tl.cluster(adata, QUICK, key_added="mine") is None
    assert list(adata.obs["mine"].cat.categories) == ["0", "1", "2", "3"]
    assert isinstance(adata.uns["mine"]["markers"], pd.DataFrame)


def test_the_framework_names_no_method():
    for path in (ROOT / "framework").rglob("*.py"):
        assert not any(name in path.read_text().lower() for name in ("icgs", "arbol")), path

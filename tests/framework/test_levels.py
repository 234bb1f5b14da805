"""One tree with named levels: what a run says of each, and moving the cut."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cellsift
from cellsift.results.counting import cut_into
from support import QUICK, ari, simulated

TYPES, STATES = 6, 8


class Planted(cellsift.TreeBuilder):
    """Three lineages of two types each. The first two types have two states."""

    name = "planted"
    column: cellsift.Column = "leaf_number"

    def run(self, metadata):
        joins = np.array([[0, 6], [1, 7], [8, 9], [2, 3], [4, 5], [11, 12], [10, 13]])
        order = np.arange(len(joins))
        return cellsift.Hierarchy.from_joins(
            metadata[self.column].to_numpy(),
            joins,
            strength=order + 1.0,
            levels={"broad": order >= 5, "type": order >= 2, "state": order >= 0},
        )


RECIPE = {
    "steps": QUICK["steps"]
    | {"markers": "none", "tree": "planted", "profile": "sums"}
    | {"genes": {"kind": "markers", "use": "effect_size"}, "annotate": "rank_score"}
}


@pytest.fixture(scope="module")
def adata():
    adata = simulated(900, TYPES, batches=4, batch_effect=0)
    types = adata.obs.groupby(["lineage", "label"], observed=True).ngroup().to_numpy()
    second_state = (types < 2) & (np.arange(len(types)) % 3 == 0)
    adata.obs["leaf_number"] = np.where(second_state, types + TYPES, types)
    adata.obs["arm"] = np.where(adata.obs["batch"].cat.codes < 2, "a", "b")
    return adata


@pytest.fixture(scope="module", autouse=True)
def _planted_is_registered():
    with cellsift.isolated_registry():
        cellsift.register(Planted)
        yield


@pytest.fixture(scope="module")
def folder(adata, tmp_path_factory, _planted_is_registered):
    """Of an AnnData, so the matrix is not there to be read again."""
    folder = tmp_path_factory.mktemp("levels") / "run"
    cellsift.run(adata, RECIPE, sample_key="batch", output=folder)
    return folder


@pytest.fixture(scope="module")
def result(folder):
    return cellsift.load(folder)


def codes(column):
    return column.factorize()[0]


def part_of_a_type(adata, result):
    """The id of a state that has a sibling."""
    return result.cells["state"][(adata.obs["leaf_number"] == TYPES).to_numpy()].iloc[0]


def curated(result, adata, *edits):
    return cellsift.curate(result, {"run": result.run["id"], "edits": list(edits)}, data=adata)


def test_each_level_has_ids_names_and_markers(adata, result):
    assert ari(adata.obs["lineage"], codes(result.cells["broad"])) == 1
    assert ari(adata.obs["label"], result) == 1
    assert ari(adata.obs["leaf_number"], codes(result.cells["state"])) == 1
    levels = result.levels
    assert levels.groupby("level").size().to_dict() == {"broad": 3, "type": TYPES, "state": STATES}
    assert set(result.level_markers["id"]) == set(levels["id"])
    assert not levels.duplicated(["level", "name"]).any()
    assert (len(result.tree.leaves), len(result.whole_tree.leaves)) == (TYPES, STATES)


@pytest.mark.parametrize(("level", "column"), [("broad", "lineage"), ("state", "leaf_number")])
def test_a_cut_from_the_sums_has_the_markers_of_a_run_on_the_matrix(adata, result, level, column):
    moved = result.cut(level=level)
    assert ari(adata.obs[column], moved) == 1
    steps = {"filter": "basic", "normalize": "log_cp10k"}
    steps |= {"cluster": {"use": "given", "column": column}, "markers": "effect_size"}
    direct = cellsift.run(adata, {"steps": steps})
    same = dict(zip(moved.cluster_codes, direct.cluster_codes, strict=True))
    found = moved.markers.assign(cluster=moved.markers["cluster"].map(same))
    found = found.sort_values(["cluster", "rank"])
    assert list(found["gene"]) == list(direct.markers["gene"])
    np.testing.assert_allclose(found["log2fc"], direct.markers["log2fc"], rtol=1e-3)
    assert (
        moved.cut(level="type")
        .cells[["cluster", "name", "leaf"]]
        .equals(result.cells[["cluster", "name", "leaf"]])
    )


def test_cuts_by_number_are_nested_and_include_the_levels(result):
    cuts = [result.cut(clusters=count).cluster_codes for count in range(1, STATES + 1)]
    for count, (coarse, fine) in enumerate(pairwise(cuts), 1):
        assert len(set(coarse)) == count
        assert pd.Series(coarse).groupby(fine).nunique().max() == 1
    assert ari(result.cells["broad"], cuts[2]) == ari(result.cells["name"], cuts[TYPES - 1]) == 1


def test_cut_from_the_command_line_writes_a_run_like_any_other(folder, result, cli, tmp_path):
    cli("cut", folder, "--level", "broad", "-o", tmp_path / "broad")
    moved = cellsift.load(tmp_path / "broad")
    assert moved.run["cut"]["parent"]["id"] == result.run["id"] != moved.run["id"]
    assert len(moved.cut(clusters=7).clusters) == 7
    assert "from 1 to 8" in cli("cut", folder, "--clusters", 9, "-o", tmp_path / "x", status=2)
    assert "Did you mean" in cli("cut", folder, "--level", "stat", "-o", tmp_path / "x", status=2)


def test_other_commands_take_any_level(adata, result):
    state = result.levels.set_index("id").loc["s7"]
    by_id = cellsift.differential(result, "s7", "b1", data=adata)
    by_name = cellsift.differential(result, state["name"], "b1", data=adata)
    assert len(by_id) > 0
    assert list(by_id["gene"]) == list(by_name["gene"])
    mapped = cellsift.map_cells(result, adata[:200].copy(), level="broad")
    assert ari(adata.obs["lineage"][:200], mapped) > 0.95
    found = cellsift.analyze(result, {"steps": {"composition": {}}}, group="arm", level="state")
    assert f"{STATES} clusters" in found.record["title"]
    copy = cellsift.tl.cluster(adata, RECIPE, level="broad", copy=True)
    assert ari(adata.obs["lineage"], copy.obs["cellsift"].cat.codes) == 1


def test_a_rename_changes_that_name_and_nothing_else(adata, result):
    state = part_of_a_type(adata, result)
    child = curated(result, adata, {"rename": {2: "mine", "b0": "lymphoid", state: "odd"}})
    assert child.clusters["name"][2] == "mine"
    pd.testing.assert_frame_equal(child.clusters.drop(index=2), result.clusters.drop(index=2))
    assert child.clusters.drop(columns="name").equals(result.clusters.drop(columns="name"))
    assert set(child.cells["broad_name"][result.cells["broad"] == "b0"]) == {"lymphoid"}
    assert set(child.cells["state_name"][result.cells["state"] == state]) == {"odd"}
    assert "lymphoid" in set(child.cut(level="broad").clusters["name"])


def test_a_merge_by_number_and_name_keeps_the_states(adata, result):
    child = curated(result, adata, {"merge": [0, result.clusters["name"][3]]})
    expected = np.where(result.cluster_codes == 3, 0, result.cluster_codes)
    assert ari(expected, child) == 1
    assert ari(result.cells["state"], codes(child.cells["state"])) == 1
    assert child.cells.groupby("cluster")["broad"].nunique().max() == 1


def test_dropping_a_state_drops_only_its_cells(adata, result):
    state = part_of_a_type(adata, result)
    child = curated(result, adata, {"drop": state})
    assert list(child.cells["status"] == "dropped") == list(result.cells["state"] == state)
    assert len(child.clusters) == TYPES


def test_split_clusters_the_chosen_cells_afresh(adata, result):
    broad = result.cut(level="broad")
    child = curated(
        broad, adata, {"split": 1, "recipe": "leiden", "set": {"cluster.resolution": 0.2}}
    )
    inside = broad.cluster_codes == 1
    assert ari(adata.obs["label"][inside], child.cells["cluster"][inside]) > 0.95
    assert ari(broad.cluster_codes[~inside], child.cells["cluster"][~inside]) == 1
    assert child.cells["leaf"][~inside].equals(broad.cells["leaf"][~inside])


@st.composite
def trees(draw):
    """Leaves of a tree in which a node may have one child, or many."""

    def grow(path):
        children = draw(st.integers(0, 4)) if len(path) < 3 else 0
        return [leaf for n in range(children) for leaf in grow((*path, n))] or [path]

    return grow(())


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(trees(), st.data())
def test_any_tree_cuts_into_any_number_of_its_leaves(paths, data):
    wanted = data.draw(st.integers(1, len(paths)))
    centroids = np.random.default_rng(0).normal(size=(len(paths), 3))
    tree, nodes = cut_into(cellsift.Hierarchy(np.arange(len(paths)), paths), wanted, centroids)
    labels = tree.cut(nodes).labels
    assert sorted(set(labels)) == list(range(wanted))
    for node in {path[:tier] for path in paths for tier in range(len(path))}:
        under = np.array([path[: len(node)] == node for path in paths])
        # A cluster never takes a part of a node together with something outside it.
        assert len(set(labels[under])) == 1 or set(labels[under]).isdisjoint(labels[~under])


def test_a_drop_after_a_merge_takes_only_the_cluster_that_it_names(adata, result):
    child = curated(result, adata, {"merge": [0, 4]}, {"drop": 4})
    assert list(child.cells["status"] == "dropped") == list(result.cluster_codes == 4)


def test_given_names_pass_through_cuts_to_the_letter(adata, result):
    names = ["Beta_c7", "t1", "mine"]
    child = curated(result, adata, {"rename": dict(enumerate(names))})
    back = child.cut(clusters=2).cut(level="type")
    assert list(back.clusters["name"][:3]) == names
    assert "mine" in set(curated(back, adata, {"merge": [2, 5]}).clusters["name"])


def test_a_name_that_is_another_clusters_number_is_not_guessed(adata, result):
    child = curated(result, adata, {"rename": {0: "3", 1: "1"}})
    with pytest.raises(cellsift.InputError, match=r"c3 for .* number, or c0 for"):
        curated(child, adata, {"drop": 3})
    dropped = curated(child, adata, {"drop": ["c3", 1]}).cells["status"] == "dropped"
    assert list(dropped) == list(np.isin(child.cluster_codes, [1, 3]))


def test_scoring_renaming_and_dropping_leave_the_levels_of_a_cut(adata):
    scoring = {"kind": "refine", "use": "confidence"}
    steps = list(RECIPE["steps"].items())
    steps.insert(list(RECIPE["steps"]).index("tree") + 1, ("confidence", scoring))
    result = cellsift.run(adata, {"steps": dict(steps)})
    broad = result.cut(level="broad", data=adata)
    assert broad.cells["score"].notna().all()
    assert broad.levels[["id", "node"]].equals(result.levels[["id", "node"]])
    child = curated(broad, adata, {"rename": {0: "mine"}}, {"drop": 2})
    assert len(child.cut(level="type").clusters) == TYPES - 2

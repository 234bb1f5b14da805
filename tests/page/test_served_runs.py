"""What the server makes of stored runs and of edits."""

import json
import tarfile
from base64 import b64encode

import numpy as np
import pandas as pd
import pytest
import yaml

import cellsift
from pages import Client, codes_of, inflated, numbers_of
from support import QUICK, ROOT, simulated


def clusters_of(overview):
    """Each cluster's group, by its number."""
    own = next(cut for cut in overview["cuts"] if cut["own"])
    return {int(number): int(group) for group, number in own["ids"].items()}


def leaves_of(overview, group):
    sides = overview["groups"][group]["sides"]
    return [leaf for side in sides for leaf in leaves_of(overview, side)] or [group]


def check_shows(client, result):
    """The page gets each of `result`'s clusters, with its name and just its cells."""
    overview = client.ask("/run/overview")
    order = client.workspace.opened(client.query["run"]).matrix.order
    leaves, found = codes_of(overview["leaves"]) - 1, np.full(len(result.cells), -1)
    for number, group in clusters_of(overview).items():
        found[order[np.isin(leaves, leaves_of(overview, group))]] = number
        assert overview["groups"][group]["name"] == result.clusters["name"][number]
    np.testing.assert_array_equal(found, result.cluster_codes)
    return overview


def test_runs_of_format_1_open(tmp_path):
    with tarfile.open(ROOT / "tests/framework/runs-of-0.1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    runs = [record.parent for record in tmp_path.glob("*/run.json")]
    assert len(runs) >= 4
    for run in runs:
        overview = check_shows(Client(tmp_path, run), cellsift.load(run))
        assert "no genes on the map" in overview["lack"]
        assert "were analysed with cellsift" in overview["methods"]["paragraph"]
    client = Client(tmp_path, tmp_path / "auto", [tmp_path / "cells.h5ad"])
    assert client.ask("/run/gene/3")["counts"][0] > 0


def test_cut_and_mapped_runs_open_and_get_a_map(own_blood, tmp_path):
    run, data = own_blood
    client = Client(tmp_path, run, data)
    client.change("cut", output="five", clusters=9)
    check_shows(Client(tmp_path, tmp_path / "five"), cellsift.load(run).cut(clusters=9))

    mapped = cellsift.map_cells(run, data, output=tmp_path / "mapped")
    client = Client(tmp_path, tmp_path / "mapped", data)
    assert "were mapped" in check_shows(client, mapped)["editing"]["obstacle"]
    assert np.isfinite([numbers_of(axis) for axis in client.ask("/run/layout/0")]).all()


@pytest.mark.parametrize("seed", range(2))
def test_what_is_shown_after_any_edits_is_what_their_file_replays(own_blood, tmp_path, seed):
    (run, data), rng = own_blood, np.random.default_rng(seed)
    client = Client(tmp_path, run, data)
    for action in (*rng.permutation(["merge", "rename", "split", "drop"]), "rename"):
        before = client.ask("/run/overview")
        states = before["cuts"][-1]["groups"]
        offered = states if action == "drop" else list(clusters_of(before).values())
        groups = rng.permutation(offered)[: 1 + (action == "merge")].tolist()
        name = f"yes: {rng.integers(1e6)}"
        after = client.change("edit", action=action, groups=groups, name=name)
        if action == "drop":
            gone = np.isin(codes_of(before["leaves"]) - 1, leaves_of(before, groups[0]))
            np.testing.assert_array_equal(codes_of(after["leaves"]) == 0, gone)
    replayed = cellsift.curate(run, after["editing"]["file"], report=False)
    assert name in set(replayed.clusters["name"])
    check_shows(client, replayed)
    check_shows(Client(tmp_path, run, data), replayed)  # after a restart


def test_wrong_edits_change_nothing(own_blood, tmp_path):
    client = Client(tmp_path, *own_blood)
    overview = client.ask("/run/overview")
    first, second, *_ = clusters_of(overview).values()
    for wanted, message in (
        ({"action": "rename", "name": overview["groups"][second]["name"]}, "two clusters"),
        ({"action": "rename", "name": " "}, "empty"),
        ({"action": "merge"}, "two or more"),
    ):
        assert message in client.change("edit", 400, groups=[first], **wanted)["error"]
    assert "another window" in client.ask("/run/undo", {"revision": "old"}, 409)["error"]
    assert client.ask("/run/overview") == overview

    file = tmp_path / overview["editing"]["file"]
    text = yaml.safe_dump({"run": overview["id"], "edits": [{"merge": [0, 99]}]})
    file.write_text(text)
    client = Client(tmp_path, *own_blood)
    assert "Mend or remove" in client.change("edit", 400, action="drop", groups=[first])["error"]
    assert file.read_text() == text


def test_two_servers_share_their_edits_and_lose_none(own_blood, tmp_path, monkeypatch):
    one, other = Client(tmp_path, *own_blood), Client(tmp_path, *own_blood)
    overview = other.ask("/run/overview")
    stale = {"revision": overview["editing"]["revision"]}
    first, second, *_ = clusters_of(overview).values()
    one.change("edit", action="rename", groups=[first], name="One")
    wanted = {"action": "rename", "groups": [second], "name": "Two"}
    assert "another window" in other.ask("/run/edit", stale | wanted, 409)["error"]
    assert "another window" in other.ask("/run/sums", stale | {"genes": [0]}, 409)["error"]
    file = tmp_path / other.change("edit", **wanted)["editing"]["file"]
    both = [{"rename": {"c0": "One"}}, {"rename": {"c1": "Two"}}]
    assert yaml.safe_load(file.read_text())["edits"] == both

    def while_the_file_changes(*_):
        file.write_text("# mine\n" + file.read_text())

    monkeypatch.setattr("cellsift.app.draft.Draft._check_name", while_the_file_changes)
    assert "another window" in other.change("edit", 409, **wanted | {"name": "Late"})["error"]
    assert yaml.safe_load(file.read_text())["edits"] == both


def test_a_new_name_is_shown_everywhere_and_outlasts_a_start_elsewhere(own_blood, tmp_path):
    run, data = own_blood
    client = Client(run, run, data)
    before = client.ask("/run/overview")
    unnamed = (group for group in before["groups"] if not group["isNamed"])
    sides = (side for group in unnamed for side in group["sides"][:1])
    cluster = next(side for side in sides if side in clusters_of(before).values())
    at_once = client.change("edit", action="rename", groups=[cluster], name="Mine")
    replayed = Client(tmp_path, run, data).ask("/run/overview")
    names = [[group["name"] for group in each["groups"]] for each in (at_once, replayed)]
    assert names[0] == names[1]
    assert sum("Mine" in name for name in names[0]) > 1


def test_an_edit_hits_just_the_chosen_cells_or_is_refused(tmp_path):
    adata = simulated(90, 1)
    adata.obs["old"] = np.repeat(["c1", "c2", "c0"], [40, 30, 20])
    adata.write_h5ad(tmp_path / "cells.h5ad")
    recipe = {"steps": {"normalize": "log_cp10k", "cluster": {"use": "given", "column": "old"}}}
    cellsift.run(tmp_path / "cells.h5ad", recipe, output=tmp_path / "run")
    client = Client(tmp_path, tmp_path / "run")
    largest = clusters_of(client.ask("/run/overview"))[0]
    assert client.change("edit", action="drop", groups=[largest])["groups"][-1]["cells"] == 50

    # To `curate`, the id of a cluster that has been merged means what it has become.
    adata.obs["old"] = np.repeat(["x", "y", "z"], [40, 30, 20])
    adata.write_h5ad(tmp_path / "plain.h5ad")
    cellsift.run(tmp_path / "plain.h5ad", recipe).cut(level="type").save(tmp_path / "plain")
    client = Client(tmp_path, tmp_path / "plain")
    assert not client.ask("/run/overview")["isGraded"]
    x, y, _ = clusters_of(client.ask("/run/overview")).values()
    merged = client.change("edit", action="merge", groups=[x, y])
    part = [group["cells"] for group in merged["groups"]].index(30)
    assert "no id" in client.change("edit", 400, action="rename", groups=[part], name="Y")["error"]
    assert client.ask("/run/overview") == merged


def test_conditions_are_compared_on_samples_as_de_does(tmp_path):
    adata = simulated(400, 2, batches=4)
    adata.obs["donor"] = adata.obs["batch"].factorize()[0] // 2
    adata.obs["arm"] = np.where(adata.obs["batch"].factorize()[0] % 2, "treated", "control")
    adata.write_h5ad(tmp_path / "cells.h5ad")
    result = cellsift.run(tmp_path / "cells.h5ad", QUICK, output=tmp_path / "run")
    client = Client(tmp_path, tmp_path / "run")
    sides = np.where(adata.obs["arm"] == "treated", 1, 2) * (result.cluster_codes == 0)
    sides = sides[client.workspace.opened("run").matrix.order].astype(np.uint8)
    for design in ({}, {"sample_key": "donor"}):
        asked = {"sides": b64encode(sides).decode(), "conditions": design}
        answer = client.ask("/run/compare", asked)
        shown = pd.DataFrame(json.loads(inflated(answer["rows"])), columns=answer["columns"])
        tested = cellsift.differential(result, "treated", "control", by="arm", within=0, **design)
        assert answer["samples"] == [2, 2]
        np.testing.assert_allclose(shown["p"], tested["p"], rtol=1e-5)


def test_a_matrix_that_stays_on_disk_colours_a_sample(own_blood, tmp_path, monkeypatch):
    run, data = own_blood
    monkeypatch.setattr("cellsift.io.packing.MOST_VALUES_HELD", 200_000)
    monkeypatch.setattr("cellsift.app.run_matrix._VALUES_IN_A_SAMPLE", 100_000)
    client, result = Client(tmp_path, run, data), cellsift.load(run)
    gene = client.ask(f"/run/gene/{result.genes.index.get_loc('LYZ')}")
    assert 50 < gene["cells"] < 200
    shown = np.zeros(gene["cells"])
    shown[codes_of(gene["gaps"]).cumsum()] = codes_of(gene["codes"]) * gene["steps"][0]
    cells = client.workspace.opened(run).matrix.order[: gene["cells"]]
    exact = cellsift.expression(result, "LYZ")["LYZ"].iloc[cells]
    np.testing.assert_allclose(shown, exact, atol=gene["steps"][0])


def test_the_form_has_a_plugins_stage_and_errors_are_the_commands(registry, tmp_path, cli):
    @cellsift.register
    class Early(cellsift.Selector):
        """The first genes."""

        name = "early"
        count: int = 5
        """How many."""

        def run(self, expression):
            return np.arange(self.count)

    client = Client(tmp_path)
    choices = client.ask("/start/choices")
    assert choices["stages"]["select"]["early"]["parameters"][0]["description"] == "How many."
    wanted = {"inputs": [], "settings": {}, "output": "out"}
    for recipe in (
        each["name"] for each in choices["recipes"] if each["name"] in ("auto", "arbol")
    ):
        values = client.ask("/start/plan", wanted | {"recipe": recipe})["values"]
        # Every value of the form, set again, leaves the recipe as it is.
        numbers = {key: value for key, value in values.items() if value[0].isdigit()}
        assert cellsift.load_recipe(recipe, numbers) == cellsift.load_recipe(recipe)
    settings = {"select": "early", "select.count": "7"}
    plan = client.ask("/start/plan", wanted | {"recipe": "auto", "settings": settings})
    assert plan["values"]["select.count"] == "7"

    simulated(30, 1).obs.to_csv(tmp_path / "notes.docx")
    refusal = client.ask("/start/inspect", {"inputs": ["notes.docx"]}, 400)["error"]
    assert refusal in cli("inspect", tmp_path / "notes.docx", status=2)

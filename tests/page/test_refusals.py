"""The server answers only its own page, and touches only its own folders."""

import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import h5py
import pytest

from cellsift.app import job
from pages import Client
from support import simulated, write_triplet

OUTSIDE = "outside the folders"


@pytest.fixture
def home(tmp_path):
    """The server's folder. Beside it lie cells that it may not read."""
    write_triplet(simulated(30, 1), tmp_path / "private")
    write_triplet(simulated(30, 1), tmp_path / "home/cells")
    (tmp_path / "private/sets.gmt").write_text("secret\tset\tgene1\n")
    return tmp_path / "home"


def test_every_route_needs_the_token_the_host_and_the_origin(home):
    client = Client(home)
    token = {"token": client.guard.token}
    for rule in client.http.application.url_map.iter_rules():
        path = rule.build(dict.fromkeys(rule.arguments, 0))[1]
        method = "POST" if "POST" in rule.methods else "GET"
        for query, headers in (
            ({}, {}),
            ({"token": "gueß"}, {}),
            (token, {"Host": "localhost.example.org"}),
            (token, {"Origin": "http://example.org"}),
            (token, {"Origin": "http://localhost:9"}),
            (token, {"Origin": "null"}),
        ):
            answer = client.http.open(path, method=method, query_string=query, headers=headers)
            assert answer.status_code == 403, (path, query, headers)
    tunnel = {"Host": "localhost:9000", "Origin": "http://localhost:9000"}
    assert client.http.get("/", query_string=token, headers=tunnel).status_code == 200


def test_the_browsers_ticket_works_once(home):
    client = Client(home)
    ticket = {"ticket": client.guard.ticket}
    assert client.guard.token in client.http.get("/", query_string=ticket).location
    assert client.http.get("/", query_string=ticket).status_code == 403


def test_no_path_leads_outside(home):
    private, client = home.with_name("private"), Client(home)
    (home / "link").symlink_to(private)
    (home / "nest/deep").mkdir(parents=True)
    (home / "nest/deep/link").symlink_to(private)
    (home / "sheet.csv").write_text("sample,path\na,../private\n")
    (home / "probe.csv").write_text("sample,path\na,../absent\n")
    shutil.copytree(home / "cells", home / "mixed")
    (home / "mixed/barcodes.tsv.gz").unlink()
    (home / "mixed/barcodes.tsv.gz").symlink_to(private / "barcodes.tsv.gz")

    assert client.ask("/start/inspect", {"inputs": ["cells"]})["cells"] == 30
    listed = client.ask("/start/folder", path=str(home))
    assert listed["parent"] is None
    assert "link" not in [entry["name"] for entry in listed["entries"]]
    for path in ("..", str(private), "link", "cells/../../private", "a\0"):
        assert OUTSIDE in client.ask("/start/folder", status=403, path=path)["error"]
        assert OUTSIDE in client.ask("/run/overview", status=403, run=path)["error"]

    wanted = {"inputs": ["cells"], "recipe": "auto", "settings": {}, "output": "out"}
    inputs = "../private", "link", "nest", "sheet.csv", "probe.csv", "mixed/matrix.mtx.gz"
    for change in (
        *({"inputs": [path]} for path in inputs),
        {"metadata": "link/barcodes.tsv.gz"},
        {"output": "../out"},
        {"output": "link/out"},
        {"output": "~/out"},
        {"settings": {"annotate.sets": str(private / "sets.gmt")}},
        {"settings": {"read": "bam", "read.annotation": str(private / "sets.gmt")}},
    ):
        assert OUTSIDE in client.ask("/start/run", wanted | change, 403)["error"], change
    assert (
        "unknown recipe" in client.ask("/start/run", wanted | {"recipe": "../r.yaml"}, 400)["error"]
    )
    assert client.workspace.job is None


@pytest.mark.parametrize("way", ["link", "virtual", "storage"])
def test_no_hdf5_file_draws_on_another(home, way):
    private, adata = home.with_name("private"), simulated(30, 1)
    adata.X = adata.X.toarray()
    adata.X.tofile(private / "values")
    for folder in (home, private):
        adata.write_h5ad(folder / "cells.h5ad")
    client, shape, dtype = Client(home), adata.shape, adata.X.dtype
    with h5py.File(home / "cells.h5ad", "a") as file:
        file["same"], file["dangling"] = h5py.SoftLink("/X"), h5py.SoftLink("/absent")
    assert client.ask("/start/inspect", {"inputs": ["cells.h5ad"]})["cells"] == 30
    shutil.copy(home / "cells.h5ad", home / "hollow.h5ad")
    with h5py.File(home / "hollow.h5ad", "a") as file:
        del file["X"]
        if way == "link":
            file["X"] = h5py.ExternalLink(private / "cells.h5ad", "X")
        elif way == "storage":
            file.create_dataset("X", shape, dtype, external=private / "values")
        else:
            layout = h5py.VirtualLayout(shape, dtype)
            layout[:] = h5py.VirtualSource(private / "cells.h5ad", "X", shape)
            file.create_virtual_dataset("X", layout)
    refusal = client.ask("/start/inspect", {"inputs": ["hollow.h5ad"]}, 400)["error"]
    assert "'X' lies in another file" in refusal


def test_a_double_click_starts_one_run(home, monkeypatch):
    def slow_job(*_):
        time.sleep(0.2)
        return SimpleNamespace(is_running=True, progress={})

    def start(_):
        wanted = {"inputs": ["cells"], "recipe": "auto", "settings": {}, "output": "out"}
        http = client.http.application.test_client()
        return http.post("/start/run", json=wanted, query_string=client.query).status_code

    monkeypatch.setattr("cellsift.app.workspace.Job", slow_job)
    client = Client(home)
    with ThreadPoolExecutor() as threads:
        assert sorted(threads.map(start, range(2))) == [200, 400]


def test_an_unforeseen_error_of_a_run_reaches_the_page():
    news = []
    job._work({"colour": "red"}, SimpleNamespace(send=news.append))
    assert "TypeError: " in news[-1]["error"]


def test_a_stored_runs_input_and_outputs_stay_inside(own_blood, tmp_path):
    run, data = own_blood
    client = Client(tmp_path, run)
    assert OUTSIDE in client.ask("/run/overview")["lack"]
    assert OUTSIDE in client.ask("/run/gene/0", status=400)["error"]

    client = Client(tmp_path, run, data)
    assert OUTSIDE in client.change("save", 403, output="../out")["error"]
    assert "name a folder" in client.change("cut", 400, output=" ", level="broad")["error"]
    assert OUTSIDE in client.change("cut", 403, output="../out", level="broad")["error"]
    (run / "notes.txt").symlink_to(data[0])
    assert OUTSIDE in Client(tmp_path).ask("/run/overview", status=403, run="run")["error"]


def test_the_command_explains_a_wrong_start(cli, tmp_path):
    assert "not a finished cellsift run" in cli("view", tmp_path, status=2)
    assert "no such folder" in cli("view", "--folder", tmp_path / "absent", status=2)
    assert "--input goes with" in cli("view", "--input", tmp_path, status=2)

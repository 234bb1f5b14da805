"""The one writer of folders: kills, locks, and whose files it replaces."""

import argparse
import importlib
import itertools
import json
import os
import pkgutil
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import yaml

import cellsift
from cellsift.cli import commands as cli_commands
from cellsift.cli import main
from cellsift.core.files import Content
from cellsift.io import journal
from cellsift.io.folder import Folder, claimed
from support import QUICK, simulated

needs_fork = pytest.mark.skipif(sys.platform != "linux", reason="forks, and sends SIGKILL")

COMMANDS = {
    "run": "run quick.yaml cells.h5ad --no-cache",
    "demo": "demo quick.yaml",
    "save": None,
    "curate": "curate run edits.yaml",
    "cut": "cut run --clusters 2",
    "map": "map run cells.h5ad",
    "analyze": "analyze run --recipe analysis.yaml --group group",
    "compare": "compare run run --set correspondence=none",
    "de": "de run --group 0",
    "enrich": "enrich run sets.gmt",
    "network": "network run 0 links.tsv",
    "bench": "bench bench.yaml",
    "fetch": "fetch trrust",
    "new-plugin": "new-plugin mine --kind sample",
}


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    root = tmp_path_factory.mktemp("inputs")
    adata = simulated(200, 3)
    adata.obs["sample"], adata.obs["group"] = list("abcd") * 50, list("xy") * 100
    adata.write_h5ad(root / "cells.h5ad")
    adata.obs["label"].to_csv(root / "labels.csv")
    result = cellsift.run(root / "cells.h5ad", QUICK, output=root / "run", cache=False)
    genes = result.top_markers(10)[0]
    (root / "sets.gmt").write_text("\t".join(["set", "", *genes]))
    (root / "links.tsv").write_text(f"source\ttarget\n{genes[0]}\t{genes[1]}\n")
    documents = {
        "quick": QUICK,
        "edits": {
            "run": result.run["id"],
            "edits": [{"rename": {result.clusters["leaf"][0]: "x"}}],
        },
        "analysis": {"steps": {"normalize": "log_cp10k", "composition": {}}},
        "bench": {
            "datasets": {"cells": {"path": "cells.h5ad"}},
            "outside": {"given": {"labels": "labels.csv"}},
            "metrics": ["ari"],
        },
    }
    for name, document in documents.items():
        (root / f"{name}.yaml").write_text(yaml.safe_dump(document, sort_keys=False))
    return root


@pytest.fixture
def command(inputs, monkeypatch):
    """Run one of `COMMANDS` into a folder, and return its exit status."""
    monkeypatch.chdir(inputs)

    def download(url, path, _):
        Path(path).write_text("A\tB\tActivation\t1\n")

    monkeypatch.setattr("pooch.HTTPDownloader", lambda **_: download)

    def call(name, folder, *options):
        if name == "save":
            return cellsift.load("run").save(folder, overwrite=bool(options)) or 0
        monkeypatch.setenv("CELLSIFT_DATA", str(folder))
        output = [] if name == "fetch" else ["-o", str(folder), *options]
        return main([*COMMANDS[name].split(), *output])

    return call


def test_every_command_that_takes_an_output_is_tested_here():
    writers = set()
    for module in pkgutil.iter_modules(cli_commands.__path__):
        parser = argparse.ArgumentParser()
        importlib.import_module(f"{cli_commands.__name__}.{module.name}").add_arguments(parser)
        if "--output" in parser.format_help():
            writers.add(module.name.replace("_", "-"))
    assert writers == COMMANDS.keys() - {"save", "fetch"}


def visible(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and ".cellsift" not in path.parts)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def killed_at(step, folder, action):
    """Fork, and kill the child just before its nth change to `folder`. False if it made fewer."""
    if child := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (0, -signal.SIGKILL)
        return status != 0
    steps = itertools.count()

    def watch(event, arguments):
        changes = event in ("os.rename", "os.remove", "os.mkdir", "os.rmdir", "shutil.rmtree")
        opens = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if (changes or opens) and str(folder) in str(arguments[0]) and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    try:
        sys.addaudithook(watch)
        action()
        os._exit(0)
    finally:
        os._exit(1)


def each_kill(start, folder, action):
    """Leave `folder` as a kill at each step in turn leaves it."""
    for step in itertools.count():
        shutil.rmtree(folder, ignore_errors=True)
        if start:
            shutil.copytree(start, folder)
        if not killed_at(step, folder, action):
            assert step > 5
            return
        yield


@needs_fork
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("name", COMMANDS)
def test_a_kill_at_any_step_leaves_the_old_result_or_the_new(name, command, tmp_path, monkeypatch):
    """The command computes once. Its claim and its write are then repeated, and killed."""
    writes, write = [], Folder.write
    monkeypatch.setattr(Folder, "write", lambda *given: writes.append(given) or write(*given))
    monkeypatch.setattr(os, "fsync", lambda _: None)  # it only matters when the power fails
    assert command(name, tmp_path / "first") == 0
    [(first, contents)] = writes
    new = {file: b"".join(Content.of(each).pieces()) for file, each in contents.items()}
    old = {"gone/stale.tsv": b"old"} | dict.fromkeys(new, b"old")
    folder, start, outcomes = tmp_path / "out", tmp_path / "start", set()

    def put(files, where=folder):
        with claimed(where, first.kind, overwrite=True) as target:
            target.write(files)

    put(old, start)
    (start / "notes.txt").write_bytes(b"mine")
    mine = {"notes.txt": b"mine"}
    for _ in each_kill(start, folder, lambda: put(new)):
        read = {file: journal.current_path(folder, file).read_bytes() for file in new}
        assert read in (new, dict.fromkeys(new, b"old"))
        outcomes.add(read == new)
        assert any(visible(folder).items() <= (each | mine).items() for each in (old, new))
        with claimed(folder, "other", beside=True):
            assert visible(folder) == (new if read == new else old) | mine
        put(new)
        assert visible(folder) == new | mine
    assert outcomes == {True, False}


@needs_fork
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("name", [name for name in COMMANDS if name not in ("demo", "bench")])
def test_a_command_killed_among_its_moves_can_be_run_again(name, command, tmp_path, monkeypatch):
    def die(*_):
        os.kill(os.getpid(), signal.SIGKILL)

    def until_the_moves():
        monkeypatch.setattr(journal, "_move_in", die)
        command(name, tmp_path)

    assert killed_at(-1, tmp_path, until_the_moves)
    assert command(name, tmp_path) == 0
    assert visible(tmp_path)


@needs_fork
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("overwrite", [False, True])
def test_a_killed_save_loads_and_can_be_repeated(inputs, tmp_path, monkeypatch, overwrite):
    old = cellsift.load(inputs / "run")
    new = cellsift.run(simulated(100, 2), QUICK)
    new.save(tmp_path / "new")
    files, folder = visible(tmp_path / "new"), tmp_path / "out"
    files["run.json"] = files.pop("run.json")
    monkeypatch.setattr("cellsift.results.result.run_files", lambda _: files)
    monkeypatch.setattr(os, "fsync", lambda _: None)
    found = set()
    start = inputs / "run" if overwrite else None
    for _ in each_kill(start, folder, lambda: new.save(folder, overwrite=overwrite)):
        before = sorted(folder.rglob("*"))
        if overwrite or journal.current_path(folder, "run.json").exists():
            loaded = cellsift.load(folder)
            assert loaded.cells.equals((old if loaded.run == old.run else new).cells)
            found.add(loaded.run["id"])
        assert sorted(folder.rglob("*")) == before  # so a read-only folder loads too
        is_done = (folder / "run.json").exists() and not list(folder.glob(".cellsift/unfinished*"))
        new.save(folder, overwrite=overwrite or is_done)
        assert visible(folder) == files
    assert len(found) == 1 + overwrite


def test_every_command_is_refused_at_once_by_a_folder_in_use(command, tmp_path, capsys):
    with claimed(tmp_path, "run"):
        for name in COMMANDS.keys() - {"save"}:
            assert command(name, tmp_path) == 2
            assert "in use by another" in capsys.readouterr().err


def test_of_two_runs_into_one_folder_the_second_is_refused(inputs, tmp_path):
    class Rival:
        @cellsift.hookimpl
        def cellsift_run_started(self):
            options = {"output": tmp_path, "overwrite": True, "rng": 1}
            with ThreadPoolExecutor() as pool:
                self.thread = pool.submit(cellsift.run, simulated(), QUICK, **options).exception()
            words = [sys.executable, "-m", "cellsift", *COMMANDS["run"].split(), "-o", tmp_path]
            self.process = subprocess.run(words, cwd=inputs, capture_output=True, text=True)

    result = cellsift.run(simulated(200, 3), QUICK, output=tmp_path, observers=[rival := Rival()])
    assert "in use" in str(rival.thread)
    assert (rival.process.returncode, "in use" in rival.process.stderr) == (2, True)
    assert cellsift.load(tmp_path).run == result.run


def test_results_beside_a_run_go_with_it(inputs, command, tmp_path):
    run = shutil.copytree(inputs / "run", tmp_path / "run")
    before = set(visible(run))
    assert main(["de", str(run), "--group", "0", "-o", str(run)]) == 0
    assert command("enrich", run) == 0  # of another run
    (run / "taxonomy.tsv").write_text("mine")
    assert command("run", run, "--overwrite") == 0
    assert set(visible(run)) == before | {"enrichment.tsv", "taxonomy.tsv"}


@pytest.mark.parametrize(
    "words",
    [
        "run quick.yaml {out}/result.h5ad",
        "run {out}/recipe.yaml cells.h5ad",
        "run quick.yaml cells.h5ad --metadata {out}/cells.tsv",
        "map run {out}/result.h5ad",
        "curate run edits.yaml --input {out}/result.h5ad",
        "cut run --clusters 2 --input {out}/result.h5ad",
    ],
)
def test_an_input_is_never_replaced(inputs, cli, tmp_path, monkeypatch, words):
    monkeypatch.chdir(inputs)
    out = shutil.copytree(inputs / "run", tmp_path / "out")
    shutil.copy("cells.h5ad", out / "result.h5ad")
    before = visible(out)
    words = [word.format(out=out) for word in words.split()]
    assert "is an input" in cli(*words, "-o", out, "--overwrite", status=2)
    assert visible(out) == before


def test_a_users_file_is_kept_on_resuming_and_after_our_own_were_deleted(inputs, command, tmp_path):
    class Stop:
        @cellsift.hookimpl
        def cellsift_run_finished(self):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cellsift.run(inputs / "cells.h5ad", QUICK, output=tmp_path, observers=[Stop()])
    for options in ([], ["--overwrite"]):  # on resuming, and after deleting
        (tmp_path / "recipe.yaml").write_text("mine")
        assert command("run", tmp_path) == command("run", tmp_path, "--overwrite") == 2
        (tmp_path / "recipe.yaml").replace(tmp_path / "my-recipe.yaml")
        assert command("run", tmp_path, *options) == 0
        for path in tmp_path.glob("[!.]*.*"):  # as `rm *` does, which leaves model/
            path.unlink()


def test_a_file_put_in_the_way_of_an_interrupted_write_is_kept(tmp_path, monkeypatch):
    with monkeypatch.context() as patched, claimed(tmp_path, "run") as folder:
        patched.setattr(journal, "finish", lambda _: None)
        folder.write({"recipe.yaml": b"ours"})
    (tmp_path / "recipe.yaml").write_text("mine")
    with pytest.raises(cellsift.InputError, match="in the way"), claimed(tmp_path, "run"):
        pass
    assert visible(tmp_path) == {"recipe.yaml": b"mine"}


def test_records_cannot_lead_outside_the_folder(inputs, command, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "kept.txt").write_bytes(b"kept")
    digest = journal.file_digest(outside / "kept.txt")
    for number, name in enumerate(
        ["../outside/kept.txt", str(outside / "kept.txt"), "link/kept.txt"]
    ):
        sent = shutil.copytree(inputs / "run", tmp_path / f"sent{number}")
        (sent / "link").symlink_to(outside)
        record = json.loads((sent / "run.json").read_text())
        (sent / "run.json").write_text(json.dumps(record | {"files": [name]}))
        ledger = json.loads((sent / ".cellsift/ledger.json").read_text())
        entry = ledger["results"]["run"]
        entry["files"] = {name: digest} | entry["files"]  # the record stays last
        (sent / ".cellsift/ledger.json").write_text(json.dumps(ledger))
        assert command("run", sent, "--overwrite") == 0
        (sent / ".cellsift/journal.json").write_text(
            json.dumps(ledger | {"written": "run", "replaced": {name: digest}})
        )
        command("run", sent, "--overwrite")
    for number, name in enumerate(["model", ".cellsift", ".cellsift/cache", ".cellsift/staging"]):
        link = tmp_path / f"linked{number}" / name
        link.parent.mkdir(parents=True)
        link.symlink_to(outside)
        assert command("run", tmp_path / f"linked{number}", "--overwrite") == 2
    assert [path.read_bytes() for path in outside.iterdir()] == [b"kept"]


@pytest.mark.parametrize(
    ("name", "files", "options"),
    [
        ("run", {".cellsift/unfinished": "", "notes.txt": ""}, []),
        (
            "run",
            {".cellsift/unfinished": "", ".cellsift/moving.json": "[]", "cells.tsv": "old"},
            [],
        ),
        ("bench", {".cellsift-bench/cases/a.json": "{}", "scores.tsv": "old"}, []),
        (
            "analyze",
            {"analysis.json": '{"analysis_files": ["pca/a.tsv"]}', "pca/a.tsv": "old"},
            ["--overwrite"],
        ),
        (
            "fetch",
            {"trrust-human.json": '{"licence": "", "sources": []}', "trrust-human.tsv": "old"},
            [],
        ),
    ],
)
def test_folders_as_version_0_1_left_them_are_still_ours(command, tmp_path, name, files, options):
    for file, text in files.items():
        (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / file).write_text(text)
    assert command(name, tmp_path, *options) == 0
    assert b"old" not in visible(tmp_path).values()

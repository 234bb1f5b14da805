"""Time every command, recipe and reader, and the Python API, and print Markdown tables.

    python benchmarks/speed.py --peers PYTHON --work DIR [--inputs NAME ...] [--only TEXT ...]

An input is a labelled set, or sim10000 or real100000 with any number of cells. Each case first runs
on a small input, so that compiled code is on disk for cellsift and its peers.
"""

import argparse
import json
import tempfile

import anndata
import h5py
import numpy as np
import timing
from labelled_sets import SHARED
from speed_inputs import WRITERS, input_called
from timing import CELLSIFT, measured

from cellsift.stages.registry import registry

LARGEST_DENSE = 20_000
"""Dense formats of more cells are too slow to write."""

SCANPY_READERS = {
    "mtx": "read_10x_mtx(path)",
    "tsv.gz": "read_text(path, delimiter='\\t').T",
    "h5": "read_10x_h5(path)",
    "h5ad": "read_h5ad(path)",
}


def clustering(data, options):
    out = options.work / "out"
    for peer in ("scanpy", "scranpy"):
        yield f"peer {peer}", timing.peer(peer, data, options)
    recipes = set(registry().recipes()) - {"one-cluster", "random-labels", "check-labels"}
    for recipe in sorted(recipes):
        yield f"run {recipe}", timing.recipe(recipe, data, out)
    yield "run auto --batch-key", [*timing.recipe("auto", data, out), "--batch-key", "batch"]
    yield "write report", timing.recipe("auto", data, out, report=True)
    for writer in ("altanalyze", "arbol", "h5ad"):
        yield f"write {writer}", [*timing.recipe("icgs2", data, out), f"--set=write={writer}"]
    with tempfile.TemporaryDirectory() as empty:
        first = ["env", f"NUMBA_CACHE_DIR={empty}"]
        yield "first auto", [*first, *timing.recipe("auto", data, out)]
    for peer in ("scanpy", "scranpy"):
        yield f"api {peer}", timing.warm_peer(peer, data, options)
    for recipe in ("auto", "icgs2", "arbol"):
        yield f"api {recipe}", timing.warm_recipe(recipe, data)


def on_a_stored_run(data, options):
    run, genes = options.work / "stored", SHARED / "data/genes"
    edits, spec = options.work / "edits.yaml", options.work / "bench.yaml"
    arguments = {
        "cut": [run, "--level", "state"],
        "curate": [run, edits, "--no-report"],
        "de": [run, "--group", "0", "--versus", "1"],
        "enrich": [run, genes / "ReactomePathways.gmt"],
        "network": [run, "0", genes / "trrust_rawdata.human.tsv"],
        "map": [run, data],
        "analyze": [run, "--sample-key", "batch"],
        "compare": [run, run],
        "bench": [spec],
    }
    if any(wanted(f"command {name}", options) for name in arguments):
        measured(timing.recipe("auto", data, run))
        run_id = json.loads((run / "run.json").read_text())["id"]
        edits.write_text(json.dumps({"run": run_id, "edits": [{"merge": [0, 1]}]}))
        cases = {
            "datasets": {"cells": {"path": str(data)}},
            "recipes": {"auto": {"recipe": "auto"}},
        }
        spec.write_text(json.dumps(cases))
    for name, words in arguments.items():
        yield f"command {name}", [*CELLSIFT, name, *words, "-o", options.work / "out"]


def without_input(options):
    """All the other commands, but for `fetch`, which waits on the network, and `view`, a server."""
    out = options.work / "out"
    for words in (["--help"], ["recipes"], ["stages"], ["schema"], ["validate", "auto"]):
        yield f"command {words[0]}", [*CELLSIFT, *words]
    yield "command demo", [*CELLSIFT, "demo", "-o", out]
    yield "command cache", [*CELLSIFT, "cache", out]
    yield "command new-plugin", [*CELLSIFT, "new-plugin", "mine", "--kind=sample", "-o", out]


def reading(data, options):
    with h5py.File(data) as file:
        cells = file["X"].attrs["shape"][0]
    for form, write in WRITERS.items():
        is_too_large = cells > LARGEST_DENSE and form in ("tsv.gz", "loom")
        if is_too_large or not wanted(f"read {form}", options):
            continue
        path = options.work / f"{data.stem}.{form.replace('mtx', '10x')}" if write else data
        if not path.exists():
            write(anndata.read_h5ad(data), path)
        yield f"read {form}", [*CELLSIFT, "inspect", path]
        if form in SCANPY_READERS:
            code = f"import sys, scanpy; path = sys.argv[1]; scanpy.{SCANPY_READERS[form]}"
            yield f"read {form} (scanpy)", [options.peers, "-c", code, path]


def cases_on(name, options):
    data = input_called(name, options.work)
    timing.cache_file(data)
    with h5py.File(data) as file:
        has_batches = "batch" in file["obs"]
    for cases in (clustering, on_a_stored_run, reading):
        for case, command in cases(data, options):
            if has_batches or not ("batch" in command or case == "command compare"):
                yield case, command


def wanted(name, options):
    return not options.only or any(f"{name} ".startswith(f"{text} ") for text in options.only)


def rows(cases, options):
    fastest_peer = {"process": np.inf, "api": np.inf}
    for name, command in cases:
        if wanted(name, options):
            done = measured(command)
            setting = "api" if name.startswith("api") else "process"
            if name.endswith(("scanpy", "scranpy")):
                fastest_peer[setting] = min(fastest_peer[setting], done.seconds)
            ratio = 0 if name.startswith("read") else done.seconds / fastest_peer[setting]
            shown = f"{ratio:.2f}" if ratio else ""
            yield f"| {name} | {done.seconds:.1f} | {done.peak_mb:,.0f} | {shown} |"


def show(title, cases, options):
    print(f"\n{title}\n\n| case | seconds | MB | time / faster peer |\n|---|---|---|---|")
    for row in rows(cases, options):
        print(row, flush=True)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    timing.add_arguments(parser)
    parser.add_argument("--inputs", nargs="*", default=["sim1000", "sim10000", "real100000"])
    parser.add_argument("--only", nargs="*", help="such as: peer 'run icgs2' api command read")
    parser.add_argument("--warm", action="store_true", help="leave out the runs beforehand")
    options = parser.parse_args()
    options.work = options.work.resolve()
    options.work.mkdir(parents=True, exist_ok=True)
    if not options.warm:
        list(rows(cases_on("sim10000", options), options))
    show("no input", without_input(options), options)
    for name in options.inputs:
        show(name, cases_on(name, options), options)


if __name__ == "__main__":
    main()

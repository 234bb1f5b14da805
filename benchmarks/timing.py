"""The commands that the speed benchmarks share, and how one is timed."""

import shutil
import sys
from pathlib import Path

from labelled_sets import SHARED

from cellsift.commands.bench.processes import run_measured

CELLSIFT = [sys.executable, "-m", "cellsift"]
PEER = SHARED / "tools/peer.py"

_WARM = """
import runpy, sys, time, anndata
path, name = sys.argv[1:]
{setup}
for _ in range(2):
    cells = anndata.read_h5ad(path)
    cells.var_names_make_unique()
    start = time.perf_counter()
    {call}
print("warm seconds:", time.perf_counter() - start)
"""


def add_arguments(parser):
    parser.add_argument("--peers", required=True, help="a Python with scanpy, igraph and scranpy")
    parser.add_argument("--work", type=Path, required=True, help="a folder for inputs and runs")


def peer(name, data, options):
    return [options.peers, PEER, name, data, options.work / "labels.tsv"]


def recipe(name, data, output, report=False):
    return [*CELLSIFT, "run", name, data, "-o", output, *([] if report else ["--no-report"])]


def warm_peer(name, data, options):
    """The second call in one process, on an AnnData in memory."""
    setup = f"run = runpy.run_path({str(PEER)!r})['PEERS'][name]"
    return [options.peers, "-c", _WARM.format(setup=setup, call="run(cells, 2)"), data, name]


def warm_recipe(name, data):
    call = "cellsift.run(cells, name, report=False)"
    return [sys.executable, "-c", _WARM.format(setup="import cellsift", call=call), data, name]


def measured(command):
    """Any output folder is removed first, so that nothing comes from its step cache."""
    if "-o" in command:
        shutil.rmtree(command[command.index("-o") + 1], ignore_errors=True)
    done = run_measured(command)
    if done.status:
        sys.exit(done.output)
    _, is_warm, rest = done.output.partition("warm seconds:")
    return done._replace(seconds=float(rest.split()[0])) if is_warm else done


def cache_file(path):
    """Read a file, so that the first program to be timed on it does not wait for the disk."""
    with path.open("rb") as file:
        while file.read(1 << 24):
            pass

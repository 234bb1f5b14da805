"""Explore and correct a run in the browser, or start one there."""

import argparse
from pathlib import Path

from cellsift.cli.lazy import server
from cellsift.cli.options import add_input_again


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("run", nargs="?", type=Path, metavar="RUN_DIR", help="default: start a new run")
    add_input_again(parser)
    add(
        "--folder",
        dest="folders",
        action="append",
        type=Path,
        metavar="DIR",
        help="where it may read and write; may be repeated (default: the current folder)",
    )
    add("--port", type=int, default=0, metavar="N", help="default: any that is free")
    add("--no-browser", action="store_true", help="only print the address")


def execute(options: argparse.Namespace) -> None:
    server.serve(
        options.run,
        data=options.input,
        folders=options.folders or [Path()],
        port=options.port,
        browser=not options.no_browser,
    )

"""Cluster cells with a recipe."""

import argparse
from pathlib import Path

from cellsift.cli.options import add_no_report, add_output, add_recipe


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_recipe(parser)
    parser.add_argument("inputs", nargs="+", type=Path, metavar="INPUT", help="an h5ad file")
    add_output(parser)
    add = parser.add_argument
    add("--sample-key", metavar="COLUMN", help="samples (default: `sample`, else the batch key)")
    add("--batch-key", metavar="COLUMN", help="the batches that an `integrate` step removes")
    add("--scale", choices=["counts", "linear", "log2", "ln"], help="default: from the values")
    add("--layer", metavar="NAME", help="a layer, `raw` or `X` (default: wherever counts are)")
    add("--seed", type=int, default=0, metavar="N", help="default: 0")
    add_no_report(parser)
    cache = parser.add_mutually_exclusive_group()
    cache.add_argument("--cache-dir", type=Path, metavar="DIR", help="default: inside the output")
    cache.add_argument("--no-cache", action="store_true", help="keep no steps' results")


def execute(options: argparse.Namespace) -> None:
    from cellsift.recipes.load import load_recipe

    recipe = load_recipe(options.recipe, options.set)  # a typo is reported before the slow imports

    from cellsift.api import run
    from cellsift.cli.progress import Progress, summarise

    result = run(
        options.inputs,
        recipe,
        rng=options.seed,
        scale=options.scale,
        layer=options.layer,
        batch_key=options.batch_key,
        sample_key=options.sample_key,
        jobs=options.jobs,
        output=options.output,
        overwrite=options.overwrite,
        cache=options.cache_dir or not options.no_cache,
        report=not options.no_report,
        observers=[Progress()],
    )
    summarise(result, options.output)

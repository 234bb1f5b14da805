"""Time the recipes against their targets, and print the table in docs/speed.md.

    python benchmarks/speed_targets.py --peers PYTHON --work DIR [small warm atlas million]

The programs take turns. Each figure is the median over the rounds, and so is each ratio.
"""

import argparse
from statistics import median

import timing
from speed_inputs import input_called
from timing import CELLSIFT, measured

AUTO_TARGETS = {"pbmc3k": 1, "kang_ifnb_full": 0.7}
UP_TO_12000 = ("sim1000", "zheng_pbmc_facs", "vangalen_aml")
UNITS = {"seconds": "{:.2f} s", "peak_mb": "{:,.0f} MB"}


def in_turns(commands, rounds):
    """For each command, what was measured in each round."""
    turns = [{name: measured(each) for name, each in commands.items()} for _ in range(rounds)]
    return {name: [turn[name] for turn in turns] for name in commands}


def compare(title, runs, name, other, target, field="seconds"):
    ours, theirs = ([getattr(run, field) for run in runs[each]] for each in (name, other))
    ratio = median(a / b for a, b in zip(ours, theirs, strict=True))
    shown = UNITS[field].format
    figures = f"{name}: {shown(median(ours))} | {other}: {shown(median(theirs))} | {ratio:.2f}"
    print(f"| {title} | {figures} | {target} | {'yes' if ratio <= target else 'no'} |", flush=True)


def limit(title, runs, name, target, field="seconds"):
    found, shown = median(getattr(run, field) for run in runs[name]), UNITS[field].format
    verdict = "yes" if found <= target else "no"
    print(f"| {title} | {name}: {shown(found)} | | | {shown(target)} | {verdict} |", flush=True)


def cached(name, options):
    data = input_called(name, options.work)
    timing.cache_file(data)
    return data


def small(options):
    targets = {name: {"auto": target} for name, target in AUTO_TARGETS.items()}
    targets |= {name: {"icgs2": 1.5, "arbol": 1.5} for name in UP_TO_12000}
    for name, recipes in targets.items():
        data = cached(name, options)
        commands = {recipe: timing.recipe(recipe, data, options.work / "out") for recipe in recipes}
        runs = in_turns(
            commands | {"scranpy": timing.peer("scranpy", data, options)}, options.rounds
        )
        for recipe, target in recipes.items():
            compare(name, runs, recipe, "scranpy", target)


def warm(options):
    for name in AUTO_TARGETS:
        data = cached(name, options)
        commands = {
            "auto": timing.warm_recipe("auto", data),
            "scranpy": timing.warm_peer("scranpy", data, options),
        }
        compare(f"{name}, in a warm process", in_turns(commands, options.rounds), *commands, 0.5)


def atlas(options):
    data, run, out = cached("sim100000", options), options.work / "stored", options.work / "out"
    commands = {
        "scanpy": timing.peer("scanpy", data, options),
        "auto": timing.recipe("auto", data, run),
        "auto with its report": timing.recipe("auto", data, out, report=True),
        "cut": [*CELLSIFT, "cut", run, "--level", "state", "-o", out],
        "icgs2": timing.recipe("icgs2", data, out),
        "arbol": timing.recipe("arbol", data, out),
    }
    runs = in_turns(commands, options.rounds)
    # scranpy is far slower here, and counts only for its memory, which does not vary.
    runs["scranpy"] = [measured(timing.peer("scranpy", data, options))] * options.rounds
    faster = min("scanpy", "scranpy", key=lambda peer: runs[peer][0].seconds)
    leaner = min("scanpy", "scranpy", key=lambda peer: runs[peer][0].peak_mb)
    title = "100,000 cells"
    for recipe, target in {"auto": 0.4, "icgs2": 0.43, "arbol": 1}.items():
        compare(title, runs, recipe, faster, target)
    for recipe, target in {"auto": 0.4, "arbol": 0.5}.items():
        compare(title, runs, recipe, leaner, target, "peak_mb")
    compare(title, runs, "auto with its report", "auto", 1.5)
    limit(title, runs, "cut", 2)


def million(options):
    inputs = {"auto on 100,000": "sim100000", "auto": "sim1000000"}
    commands = {
        name: timing.recipe("auto", cached(data, options), options.work / "out")
        for name, data in inputs.items()
    }
    runs = in_turns(commands, options.rounds)
    compare("a million cells", runs, "auto", "auto on 100,000", 10)
    limit("a million cells", runs, "auto", 2000, "peak_mb")


def compile_all(options):
    data, out = cached("sim10000", options), options.work / "out"
    measured(timing.peer("scanpy", data, options))
    for recipe in ("auto", "icgs2", "arbol"):
        measured(timing.recipe(recipe, data, out, report=recipe == "auto"))


def main():
    parts = {part.__name__: part for part in (small, warm, atlas, million)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    timing.add_arguments(parser)
    parser.add_argument("parts", nargs="*", help="by default, all")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--warm", action="store_true", help="compiled code is on disk already")
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    if not options.warm:
        compile_all(options)
    print("| input | measured | against | ratio | target | met |\n|---|---|---|---|---|---|")
    for name in options.parts or parts:
        parts[name](options)


if __name__ == "__main__":
    main()

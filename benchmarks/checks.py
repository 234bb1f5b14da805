"""The figures in docs/accuracy.md that no benchmark spec gives: python benchmarks/checks.py WORK_DIR"""

import runpy
import sys
from pathlib import Path

import anndata
import pandas as pd
from sklearn.metrics import adjusted_rand_score

import cellsift

SHARED = Path(__file__).resolve().parents[2] / "shared"
WORK = Path(sys.argv[1])
simulate = runpy.run_path(SHARED / "tools/simulate.py")["simulate"]


def simulated(cells, seed, null=False):
    path = WORK / f"{'null' if null else 'sim'}{cells}-{seed}.h5ad"
    if not path.exists():
        with anndata.settings.override(allow_write_nullable_strings=True):
            simulate(cells, path, seed, null)
    return path


def labelled(name):
    return SHARED / f"data/labelled/{name}.h5ad"


def run(path, recipe, **options):
    return cellsift.run(path, recipe, report=False, **options)


def ari(result):
    known = result.metadata["label"].notna().to_numpy()
    return round(
        adjusted_rand_score(
            result.metadata["label"][known], result.cells["cluster"].fillna(-1)[known]
        ),
        3,
    )


def noise():
    for recipe, seeds in {
        "auto": 20,
        "arbol": 5,
        "icgs2": 2,
        "icgs2-tiered": 1,
        "arbol-sampled": 1,
        "arbol-r": 1,
    }.items():
        leaves = [
            run(simulated(2000, 100 + n, null=True), recipe).cells["leaf"].nunique()
            for n in range(seeds)
        ]
        print(f"leaves in noise, {recipe}: {leaves}")


def alternatives():
    for key, value in [
        ("sample", "random"),
        ("select.cluster", "leiden"),
        ("cluster", "hopach"),
        ("cluster", "leiden"),
        ("reduce", "nmf"),
    ]:
        result = run(labelled("pbmc3k"), "icgs2", set={key: value}, cache=WORK / "cache")
        print(f"pbmc3k, {key}={value}: ARI {ari(result)}, {len(result.clusters)} clusters")


def approximation():
    """The shares of the cells that are sampled at 100,000, applied at 10,000."""
    path, first_tier = simulated(10_000, 8), {"tiers.max_depth": 1}
    sampled = {"cluster.graph_cells": 1500, "cluster.scan_cells": 750, "reduce.fit_cells": 2000}
    exact, rough, reseeded = (
        run(path, "arbol", set=first_tier | settings, rng=seed).cells["cluster"]
        for settings, seed in [
            ({"cluster.scan_cells": 10_000}, 0),
            (sampled, 0),
            ({"cluster.scan_cells": 10_000}, 1),
        ]
    )
    for name, other in {"sampled": rough, "exact with another seed": reseeded}.items():
        print(f"first tier, exact against {name}: ARI {adjusted_rand_score(exact, other):.3f}")


def against_r():
    scores = pd.read_csv(SHARED / "peers/scores.tsv", sep="\t").query("method == 'arbol_r'")
    for recipe in ("arbol", "arbol-r"):
        for seed in (1, 2):
            found = [
                ari(run(labelled(name), recipe, rng=seed, set={"taxonomy": "none"}))
                for name in scores["dataset"]
            ]
            print(f"{recipe}, seed {seed}: {found}, mean {sum(found) / len(found):.3f}")


WORK.mkdir(parents=True, exist_ok=True)
for check in (noise, alternatives, approximation, against_r):
    check()

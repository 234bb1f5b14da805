"""Measure the cohort analyses on simulated cohorts of 14 patients and 60 known states.

usage: python examples/check_cohort_tests.py COHORTS FOLD

With FOLD 1 nothing is planted, and it prints how often each default test rejects at 0.05. With a
higher FOLD it prints how well the 5 shifted states and the severity are recovered.
"""

import sys

import numpy as np
import pandas as pd
from simulate_cohort import simulate_cohort

import cellsift


class KnownStates(cellsift.Clusterer):
    """The simulated states under their types, so that only the analyses are measured."""

    name = "known_states"

    state: cellsift.Column = "state"
    type: cellsift.Column = "type"

    def run(self, metadata):
        labels, states = metadata[self.state].factorize(sort=True)
        types = pd.Series(metadata[self.type].factorize(sort=True)[0]).groupby(labels).first()
        paths = [(int(types[number]), number) for number in range(len(states))]
        return cellsift.Clusters(labels, np.arange(len(labels)), paths=paths)


def known_run(data, **options):
    steps = {
        "normalize": "log_cp10k",
        "select": {"use": "dispersion", "genes": 20},
        "reduce": {"use": "pca", "rank": 2},
        "cluster": "known_states",
    }
    with cellsift.isolated_registry():
        cellsift.register(KnownStates)
        return cellsift.run(data, {"steps": steps}, **options)


def analysed(seed, fold, settings, **options):
    adata, patients, _ = simulate_cohort(fold=fold, seed=seed)
    run = known_run(adata, sample_key="patient", jobs=1)
    shifted = set(run.cells["cluster"][adata.obs["shifted"].to_numpy()])
    options |= {"metadata": patients, "group": "response", "set": settings, "rng": seed, "jobs": 1}
    return cellsift.analyze(run, data=adata, **options), shifted


def rejections(seed):
    found, _ = analysed(seed, 1, {"signature": "none", "expression.max_p": 1})
    shares = found["composition"].tables["tests"]
    tests = {
        "Mann-Whitney, within type": (shares[shares["denominator"] == "type"], "fdr"),
        "Mann-Whitney, of all cells": (shares[shares["denominator"] == "all"], "fdr"),
        "Spearman": (found["pca"].tables["clinical"], "fdr"),
        "pseudobulk": (found["expression"].tables["genes"], "fdr_overall"),
        "Hellinger": (found["hellinger"].tables["tests"], "p_adjusted"),
        "Moran's I": (found["pseudotime"].tables["moran"], "fdr"),
    }
    rates = {}
    for name, (table, adjusted) in tests.items():
        rates[name, "share of tests"] = (table["p"].dropna() <= 0.05).mean()
        rates[name, "any after correction"] = float((table[adjusted] <= 0.05).any())
    return rates


def recovery(seed, fold):
    unused = ["cooccurrence", "signature", "expression", "hellinger", "pseudotime"]
    found, shifted = analysed(seed, fold, dict.fromkeys(unused, "none"))
    tests = found["pca"].tables["clinical"].set_index(["set", "component", "variable"])
    rho = abs(tests.loc[("all", 1, "severity"), "rho"])
    leading = len(shifted & set(found["composition"].tables["tests"]["cluster"][:5]))
    return {
        "shifted in the top 5": leading,
        "all 5 lead": float(leading == 5),
        "rho of PC1": rho,
        "rho >= 0.8": float(rho >= 0.8),
    }


if __name__ == "__main__":
    cohorts, fold = int(sys.argv[1]), float(sys.argv[2])
    rows = [rejections(seed) if fold == 1 else recovery(seed, fold) for seed in range(cohorts)]
    print(pd.DataFrame(rows).agg(["mean", "sem", "median"]).T.round(4).to_string())

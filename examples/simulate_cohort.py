"""Write a simulated cohort in which a few cell states expand with the severity of disease.

usage: python examples/simulate_cohort.py FOLDER
"""

import sys
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from scipy import sparse

PATIENT_NOISE = 0.3  # the sd of a patient's log abundance of each state, and of each type
GENE_NOISE = 0.1  # the sd of a patient's log expression of each gene
TYPE_MARKERS, STATE_MARKERS, OTHER_GENES = 40, 10, 200


def simulate_states(patients=14, cells=1000, types=6, states=10, shifted=5, fold=8.0, seed=0):
    """A table of each cell's patient, type and state, and a table of the patients.

    There are `states` states in each type. `shifted` of them, two to a type, are `fold` times as
    abundant in the most severe patient as in the mildest. With `fold=1` nothing is planted.
    """
    rng, count = np.random.default_rng(seed), types * states
    severity = rng.permutation(np.linspace(0, 1, patients))
    type_of = np.arange(count) // states
    planted = np.isin(np.arange(count), [n // 2 * states + n % 2 for n in range(shifted)])
    logs = rng.normal(0, 0.4, count) + rng.normal(0, PATIENT_NOISE, (patients, count))
    logs += rng.normal(0, PATIENT_NOISE, (patients, types))[:, type_of]
    weights = np.exp(logs + np.log(fold) * np.outer(severity - 0.5, planted))
    state = np.concatenate([rng.choice(count, cells, p=row / row.sum()) for row in weights])
    names = [f"P{number + 1:02}" for number in range(patients)]
    obs = {"patient": np.repeat(names, cells), "type": [f"type{n}" for n in type_of[state]]}
    obs |= {"state": state, "shifted": planted[state]}
    table = {
        "patient": names,
        "response": np.where(severity < 0.5, "full", "partial"),
        "severity": (100 * severity).round(),
        "age": rng.integers(6, 18, patients),
    }
    return pd.DataFrame(obs, [f"cell{n}" for n in range(len(state))]), pd.DataFrame(table)


def simulate_cohort(types=6, states=10, fold=8.0, seed=0, **design):
    """Those cells with counts, the patients, and a bulk cohort's fold changes, severe over mild."""
    rng, count = np.random.default_rng(seed), types * states
    obs, table = simulate_states(types=types, states=states, fold=fold, seed=rng, **design)
    of_type = np.repeat(np.eye(types), TYPE_MARKERS, axis=1)[np.arange(count) // states]
    of_state = np.repeat(np.eye(count), STATE_MARKERS, axis=1)
    others = np.tile(rng.lognormal(0, 0.8, OTHER_GENES), (count, 1))
    profiles = np.hstack([0.05 + 4 * of_type, 0.05 + 4 * of_state, others])
    genes = [f"gene{number}" for number in range(profiles.shape[1])]
    blocks = []
    for _, own in obs.groupby("patient", sort=False)["state"]:
        rates = profiles[own] * rng.lognormal(0, GENE_NOISE, len(genes))
        blocks.append(sparse.csr_matrix(rng.poisson(rates * rng.lognormal(0, 0.25, (len(own), 1)))))
    counts = sparse.vstack(blocks, "csr").astype(np.int32)

    planted = np.isin(np.arange(count), obs["state"][obs["shifted"]])
    severe, mild = ((fold ** (sign * planted / 2)) @ profiles for sign in (1, -1))
    change = np.log2(severe / severe.sum() / (mild / mild.sum())) + rng.normal(0, 0.3, len(genes))
    bulk = pd.DataFrame({"gene": genes, "log2fc": change})
    return anndata.AnnData(counts, obs=obs, var=pd.DataFrame(index=genes)), table, bulk


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    adata, table, bulk = simulate_cohort(cells=300, types=3, states=5, shifted=3)
    adata.write_h5ad(folder / "cells.h5ad")
    table.to_csv(folder / "patients.csv", index=False)
    bulk.to_csv(folder / "bulk.tsv", sep="\t", index=False)

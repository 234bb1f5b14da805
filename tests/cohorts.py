"""Simulated cohorts for the tests of `analyze` and `compare`, made by the code in examples/."""

import importlib
import sys
from functools import cache

import cellsift
from support import ROOT

sys.path.append(str(ROOT / "examples"))
checks = importlib.import_module("check_cohort_tests")
known_run, simulate_cohort = checks.known_run, checks.simulate_cohort


@cache
def small_cohort():
    """Cells, patients, bulk fold changes, and a run of 12 known states in 3 types. Do not change them."""
    adata, patients, bulk = simulate_cohort(patients=10, cells=300, types=3, states=4, shifted=2)
    return adata, patients, bulk, known_run(adata, sample_key="patient")


def only(**steps):
    return {"steps": {"normalize": "log_cp10k", **steps}}


def analysed(steps, adata=None, **options):
    """These steps on the small cohort, or on `adata` with the same patients."""
    cells, patients, _, run = small_cohort()
    if adata is not None:
        cells, run = adata, known_run(adata, sample_key="patient")
    options = {"metadata": patients, "group": "response", "data": cells} | options
    return cellsift.analyze(run, only(**steps), **options)

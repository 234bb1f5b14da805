import sys
import time

import numpy as np
import pandas as pd
import pytest
import yaml

import cellsift
from support import QUICK, ari


@pytest.fixture
def spec(h5ad, tmp_path):
    (tmp_path / "quick.yaml").write_text(yaml.safe_dump(QUICK, sort_keys=False))
    return {
        "datasets": {"sim": {"path": str(h5ad), "sample_key": "batch"}},
        "recipes": [str(tmp_path / "quick.yaml")],
    }


def headline(result, metric):
    rows = result.scores.query("metric == @metric and item == ''")
    return rows.groupby("method")["value"].mean().to_dict()


def test_the_command_ranks_methods_and_flags_an_idle_axis(spec, adata, cli, tmp_path):
    spec |= {"grid": {"markers.top": [5, 6]}, "seeds": [0, 1]}
    spec["recipes"] = {
        "quick": {"recipe": "quick.yaml"},
        "one": {"recipe": "one-cluster", "set": {"markers": "markerfinder"}},
    }
    (tmp_path / "spec.yaml").write_text(yaml.safe_dump(spec))
    printed = cli("bench", tmp_path / "spec.yaml", "-o", tmp_path / "out")
    assert printed.splitlines()[1].split()[0] == "quick"
    assert "'markers.top' changed nothing in quick" in printed
    scores = pd.read_csv(tmp_path / "out/scores.tsv", sep="\t").query(
        "recipe == 'quick' and seed == 0"
    )
    assert set(scores.query("metric == 'ari'")["value"]) == {
        ari(adata.obs["label"], cellsift.run(adata, QUICK))
    }
    assert (tmp_path / "out/figures/accuracy_against_time.pdf").stat().st_size


def test_cases_share_steps_whose_cost_still_counts_and_a_rerun_repeats_nothing(
    spec, registry, tmp_path
):
    (tmp_path / "slow.py").write_text(
        "import time, numpy, cellsift\n"
        "@cellsift.register\nclass Slow(cellsift.Selector):\n    name = 'slow'\n"
        f"    def run(self):\n        open({str(tmp_path / 'calls')!r}, 'a').write('x')\n"
        "        time.sleep(0.5)\n        return numpy.arange(500)\n"
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(tmp_path)
        __import__("slow")
        spec["grid"] = {"select": ["slow"], "cluster.resolution": [0.3, 1, 5]}
        first, again = (cellsift.bench(spec, tmp_path / "out") for _ in range(2))
    assert (tmp_path / "calls").read_text() == "x"
    assert min(headline(first, "seconds").values()) > 0.5
    assert again.scores.equals(first.scores)
    assert not first.notices


def test_failures_and_overruns_are_rows_that_score_zero(spec, registry, tmp_path):
    @cellsift.register
    class Moody(cellsift.Selector):
        name = "moody"
        mood: str = "fine"

        def run(self):
            import os

            {
                "fine": int,
                "wrong": lambda: 1 / 0,
                "dead": lambda: os._exit(1),
                "stuck": lambda: time.sleep(60),
            }[self.mood]()
            return np.arange(900)

    spec |= {
        "grid": {"select": ["moody"], "select.mood": ["wrong", "dead", "stuck", "fine"]},
        "time_limit": 5,
    }
    rows = cellsift.bench(spec, tmp_path / "out").scores.query("metric == 'ari'")
    assert list(rows["value"] > 0.9) == [False, False, False, True]
    assert list(rows["value"][:3]) == [0, 0, 0]
    for error, expected in zip(
        rows["error"], ["ZeroDivisionError", "died", "time limit of 5 s"], strict=False
    ):
        assert expected in error


def test_neither_stages_nor_commands_can_see_the_truth(spec, adata, h5ad, registry, tmp_path):
    adata.obs_names = adata.obs["label"].astype(str) + "_" + adata.obs_names
    adata.uns["key"], adata.obsm["leak"] = "type0", adata.obs[["label"]]
    adata.write_h5ad(h5ad)
    seen = tmp_path / "seen"

    @cellsift.register
    class Spy(cellsift.Filter):
        name = "spy"
        column: cellsift.Column = "batch"

        def run(self, counts, samples, metadata):
            import pickle

            seen.write_bytes(pickle.dumps((counts, samples, metadata)))
            return cellsift.Keep()

    (tmp_path / "spy.py").write_text(
        f"import sys, shutil\nshutil.copy(sys.argv[1], {str(seen) + '.h5ad'!r})\n"
        "open(sys.argv[2], 'w').write('cell,cluster\\ncell0,a\\ncell1,a\\ncell2,b\\n')"
    )
    spec["grid"] = {"filter": ["spy"], "filter.column": ["batch", "label", "lineage"]}
    spec["outside"] = {
        "script": {"command": f"'{sys.executable}' '{tmp_path / 'spy.py'}' {{input}} {{output}}"}
    }
    result = cellsift.bench(spec, tmp_path / "out")
    assert [bool(error) for error in result.scores.query("metric == 'ari'")["error"]] == [
        False,
        True,
        True,
        False,
    ]
    assert headline(result, "assigned")["script"] == 3 / 600
    assert b"type0" in h5ad.read_bytes()
    for copy in (seen, seen.with_suffix(".h5ad")):
        assert b"type0" not in copy.read_bytes()
        assert b"lineage" not in copy.read_bytes()


def test_a_file_of_labels_with_cells_left_out(spec, adata, tmp_path):
    kept = adata.obs[adata.obs["label"] != "type0"]
    kept.iloc[::-1].to_csv(tmp_path / "sim.csv")
    spec |= {
        "recipes": [],
        "outside": {"file": {"labels": str(tmp_path / "{dataset}.csv"), "column": "label"}},
    }
    result = cellsift.bench(spec, tmp_path / "out")
    assert headline(result, "ari") == {"file": 1}  # the unassigned cells are one more cluster
    assert headline(result, "clusters") == {"file": 3}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"grid": {"sampel": ["random"]}}, "no recipe has a step for 'sampel'"),
        ({"grid": {"cluster": ["lieden"]}}, "Did you mean 'leiden'"),
        ({"grid": {f"cluster.k{n}": list(range(9)) for n in range(9)}}, "more than 100,000 cases"),
        ({"metrics": ["air"]}, "Did you mean 'ari'"),
        ({"datasets": {"a": {"path": "absent.h5ad"}}}, "does not exist"),
        (
            {"datasets": {"a": {"simulate": {"cells": 50}, "labels": "lable"}}},
            "Did you mean 'label'",
        ),
        ({"datasets": {"a": {"simulate": {}, "batch_key": "label"}}}, "would see the true labels"),
    ],
)
def test_bad_specs_are_refused_first(spec, tmp_path, change, message):
    with pytest.raises(cellsift.InputError, match=message):
        cellsift.bench(spec | change, tmp_path / "out")
    assert not (tmp_path / "out").exists()

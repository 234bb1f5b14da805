import shutil

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

import cellsift
from pages import QUIET, SCRIPT
from support import labelled, unavailable

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    """Not for the whole session: while Playwright runs, the thread has an event loop."""
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        unavailable("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET.split())


@pytest.fixture(scope="session")
def blood(tmp_path_factory):
    """The folder of a run of `auto` on 900 blood cells, with hostile text in its metadata."""
    home = tmp_path_factory.mktemp("blood")
    adata = labelled("pbmc3k")[::3].copy()
    adata.obs["sample"] = ["=1+1", "../x", SCRIPT] * 300
    adata.obs[SCRIPT] = np.linspace(0, 1, 900)
    adata.write_h5ad(home / "cells.h5ad")
    settings = {"write.color_by": [SCRIPT], "embed.epochs": 50, "score": "none"}
    cellsift.run(home / "cells.h5ad", "auto", set=settings, output=home / "run", cache=False)
    return home / "run"


@pytest.fixture
def own_blood(blood, tmp_path):
    """A copy that a test may edit, and its input, which stays where it is."""
    return shutil.copytree(blood, tmp_path / "run"), [blood.with_name("cells.h5ad")]

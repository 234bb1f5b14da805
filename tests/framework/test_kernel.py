import os
import pickle
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import cloudpickle
import numpy as np
import pytest
import yaml

import cellsift
from cellsift.core.submatrix import _copy
from support import QUICK, ROOT, simulated

posix = pytest.mark.skipif(sys.platform == "win32", reason="tests POSIX permissions")

MODULE = """
import sys
import cellsift

@cellsift.kernel
def double(x):
    return 2 * x

@cellsift.kernel(reorder_sums=True)
def quadruple(x):
    return double(double(x))

assert "numba" not in sys.modules
"""
# Root may write anywhere, so it warms up and then becomes a user with no name and no home.
PROGRAM = """
import os, kernels, numba, platformdirs
if os.getuid() == 0:
    numba.njit(lambda x: x)(1)
    os.setgroups([])
    os.setgid(54321)
    os.setuid(54321)
print(kernels.quadruple(3), sum(kernels.quadruple._compiled.stats.cache_hits.values()))
"""


@pytest.fixture
def folder():
    """Not under `tmp_path`, which shuts other users out whatever the modes inside it."""
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        for part in ("", "package", "home", "shared", "work"):
            (root / part).mkdir(exist_ok=True)
            (root / part).chmod(0o755)
            if os.getuid() == 0:
                os.chown(root / part, 54321, 54321)
        (root / "package/kernels.py").write_text(MODULE)
        yield root


def cache_hits(folder, **variables):
    environment = {"PYTHONPATH": folder / "package", "PYTHONDONTWRITEBYTECODE": "1", **variables}
    command = [sys.executable, "-c", PROGRAM]
    done = subprocess.run(command, env=environment, cwd=folder / "work", capture_output=True)
    assert (done.returncode, done.stderr.decode()) == (0, "")
    value, hits = map(int, done.stdout.split())
    assert value == 12
    return hits


def cached_in(folder):
    return {path.relative_to(folder).parts[0] for path in folder.rglob("*.nbc")}


@posix
def test_compiled_code_is_reused_until_others_can_write_to_it(folder):
    assert [cache_hits(folder), cache_hits(folder)] == [0, 1]
    assert cached_in(folder) == {"package"}
    (cache,) = folder.glob("package/__pycache__/cellsift-kernels-*")
    cache.chmod(0o777)
    assert cache_hits(folder) == 0


@posix
@pytest.mark.parametrize("has_home", [True, False])
def test_nowhere_to_write(folder, has_home):
    (folder / "package").chmod(0o555)
    (folder / "home").chmod(0o555)
    assert cache_hits(folder, **({"HOME": folder / "home"} if has_home else {})) == 0
    assert not cached_in(folder)
    assert not list((folder / "work").iterdir())


@posix
def test_folders_that_others_can_change_are_passed_over(folder):
    (folder / "shared").chmod(0o777)
    (folder / "package").chmod(0o775)
    cache_hits(folder, HOME=folder / "home", NUMBA_CACHE_DIR=folder / "shared")
    assert cached_in(folder) == {"home"}


def test_kernels_can_be_sent_to_a_worker():
    @cellsift.kernel
    def inverse(x):
        """One over x."""
        return 1 / x

    assert inverse.__doc__ == "One over x."
    assert pickle.loads(cloudpickle.dumps(inverse))(0.0) == np.inf
    assert pickle.loads(pickle.dumps(_copy)) is _copy


RUN = """
import os, sys
import cellsift
from cellsift.cli import main
assert cellsift.__file__.startswith(os.environ["PYTHONPATH"])
assert not os.access(os.environ["HOME"], os.W_OK)
sys.exit(main("run quick.yaml cells.h5ad -o out".split()))
"""


@posix
def test_a_whole_run_needs_to_write_nowhere_but_in_its_folder(tmp_path):
    """As in a container: neither the installed packages nor the home can be written to."""
    packages, home = tmp_path / "packages", tmp_path / "home"
    home.mkdir()
    for source in (ROOT / "framework/cellsift", ROOT / "plugins/cellsift_plugins"):
        shutil.copytree(source, packages / source.name, ignore=lambda *_: ["__pycache__"])
    simulated(200, 3).write_h5ad(tmp_path / "cells.h5ad")
    recipe = {"steps": QUICK["steps"] | {"write": ["report", "figures"]}}
    (tmp_path / "quick.yaml").write_text(yaml.safe_dump(recipe, sort_keys=False))
    locked = [home, packages, *packages.rglob("*")]
    for path in locked:
        path.chmod(0o555)
    environment = {"PYTHONPATH": packages, "HOME": home}
    command = [sys.executable, "-c", RUN]
    if os.getuid() == 0:  # who would otherwise write there all the same
        setpriv = shutil.which("setpriv") or pytest.skip("root needs setpriv to heed permissions")
        command = [setpriv, "--inh-caps=-dac_override", "--bounding-set=-dac_override", *command]
    done = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert len(cellsift.load(tmp_path / "out").clusters) == 3
    assert (tmp_path / "out/figures/heatmap.png").exists()
    assert not list(packages.rglob("__pycache__"))

import pytest

import cellsift
from cellsift.cli import main
from support import simulated


@pytest.fixture
def adata():
    return simulated()


@pytest.fixture
def h5ad(adata, tmp_path):
    adata.write_h5ad(tmp_path / "cells.h5ad")
    return tmp_path / "cells.h5ad"


@pytest.fixture
def registry():
    with cellsift.isolated_registry() as isolated:
        yield isolated


@pytest.fixture
def cli(capsys):
    """Run the command, check its exit status, and return what it printed."""

    def call(*arguments, status=0):
        assert main([str(argument) for argument in arguments]) == status, capsys.readouterr().err
        printed = capsys.readouterr()
        if status == 2:
            assert "Traceback" not in printed.err
        return printed.out + printed.err

    return call

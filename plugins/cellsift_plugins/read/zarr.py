from pathlib import Path

from cellsift import Dataset, Reader
from cellsift_plugins.read._anndata import read_anndata
from cellsift_plugins.read._stores import open_zarr


class Zarr(Reader):
    """An AnnData Zarr store, with its layers and `raw`. A large one is not loaded into memory."""

    name = "zarr"

    @classmethod
    def claims(cls, path: Path) -> bool:
        return (path / ".zgroup").exists() or (path / "zarr.json").exists()

    def run(self, path: Path) -> Dataset:
        return read_anndata(open_zarr(path), open_zarr, path)

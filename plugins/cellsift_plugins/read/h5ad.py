from pathlib import Path

from cellsift import Dataset, Reader
from cellsift_plugins.read._anndata import read_anndata
from cellsift_plugins.read._stores import open_checked, open_hdf5


class H5ad(Reader):
    """An AnnData file, with its layers and `raw`. A large one is not loaded into memory."""

    name = "h5ad"

    @classmethod
    def claims(cls, path: Path) -> bool:
        return path.suffix.lower() == ".h5ad"

    def run(self, path: Path) -> Dataset:
        return read_anndata(open_checked(path), open_hdf5, path)

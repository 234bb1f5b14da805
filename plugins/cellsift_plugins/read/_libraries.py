"""The libraries of the formats, imported on first use, so that each input pays only for its own."""

from typing import TYPE_CHECKING

from cellsift import lazy_import

if TYPE_CHECKING:
    import anndata
    import h5py
    import psutil
    import zarr
    from isal import isal_zlib
    from rdata import parser as r_parser
    from scipy import io as scipy_io
else:
    anndata = lazy_import("anndata")
    isal_zlib = lazy_import("isal.isal_zlib")
    h5py = lazy_import("h5py")
    psutil = lazy_import("psutil")
    r_parser = lazy_import("rdata.parser")
    scipy_io = lazy_import("scipy.io")
    zarr = lazy_import("zarr")

__all__ = ["anndata", "h5py", "isal_zlib", "psutil", "r_parser", "scipy_io", "zarr"]

"""The inputs that are timed: simulated atlases, an atlas of real cells, and each in other formats."""

import gzip
import re

import anndata
import h5py
import numpy as np
import pandas as pd
import scipy.io
from labelled_sets import path_of, read, simulated

SEED = 8
REAL_SETS = (
    "kang_ifnb_full",
    "vangalen_aml",
    "vangalen_bm",
    "zheng_pbmc_facs",
    "zheng_sorted_mudan",
    "pbmc3k",
    "baron_human",
)
"""Human UMI counts, 38,608 cells in all."""
KEPT_OF_A_COPY = 0.7


def input_called(name, work):
    """The path of `sim10000`, of `real100000` or the like, or of a labelled set."""
    match = re.fullmatch(r"(sim|real)(\d+)", name)
    if not match:
        return path_of(name)
    if match[1] == "sim":
        return simulated(work, int(match[2]), SEED)
    path = work / f"{name}.h5ad"
    if not path.exists():
        with anndata.settings.override(allow_write_nullable_strings=True):
            real_atlas(int(match[2])).write_h5ad(path, compression="gzip")
    return path


def real_atlas(cells):
    """Real cells of seven sets. Once all are used, further ones are copies with thinned counts."""
    parts = {name: read(name) for name in REAL_SETS}
    for part in parts.values():
        part.var_names_make_unique()
        part.obs = part.obs[["label"]]
    pool = anndata.concat(parts, join="outer", label="batch", index_unique="-")
    rng = np.random.default_rng(SEED)
    chosen = np.resize(rng.permutation(pool.n_obs), cells)
    counts = pool.X.tocsr()[chosen].astype(np.int32)
    copies = slice(counts.indptr[min(cells, pool.n_obs)], None)
    counts.data[copies] = rng.binomial(counts.data[copies], KEPT_OF_A_COPY)
    counts.eliminate_zeros()
    obs = pool.obs.iloc[chosen].set_axis([f"cell{number}" for number in range(cells)])
    return anndata.AnnData(counts, obs, pool.var)


def write_mtx(adata, path):
    path.mkdir()
    with gzip.open(path / "matrix.mtx.gz", "wb", compresslevel=4) as file:
        scipy.io.mmwrite(file, adata.X.T)
    features = pd.DataFrame(
        {"id": adata.var_names, "name": adata.var_names, "type": "Gene Expression"}
    )
    for name, table in {"features": features, "barcodes": adata.obs_names.to_frame()}.items():
        table.to_csv(path / f"{name}.tsv.gz", sep="\t", header=False, index=False)


def write_table(adata, path):
    by_gene = adata.X.T.tocsr()
    with gzip.open(path, "wt", compresslevel=4) as file:
        print("\t".join(["gene", *adata.obs_names]), file=file)
        for row, gene in enumerate(adata.var_names):
            fields, entries = ["0"] * adata.n_obs, slice(*by_gene.indptr[row : row + 2])
            for cell, count in zip(
                by_gene.indices[entries].tolist(), by_gene.data[entries].tolist(), strict=True
            ):
                fields[cell] = str(count)
            print(gene, "\t".join(fields), sep="\t", file=file)


def write_h5(adata, path):
    names, count = np.array(adata.var_names, "S"), adata.n_vars
    arrays = {"data": adata.X.data, "indices": adata.X.indices, "indptr": adata.X.indptr}
    arrays |= {"shape": adata.shape[::-1], "barcodes": np.array(adata.obs_names, "S")}
    arrays |= {"features/id": names, "features/name": names, "features/genome": [b"g"] * count}
    with h5py.File(path, "w") as file:
        for key, values in (
            arrays | {"features/feature_type": [b"Gene Expression"] * count}
        ).items():
            file[f"matrix/{key}"] = np.array(values)


def write_loom(adata, path):
    with h5py.File(path, "w") as file:
        file.create_dataset("matrix", data=adata.X.T.toarray(), chunks=(64, 64), compression=2)
        file["row_attrs/Gene"] = np.array(adata.var_names, "S")
        file["col_attrs/CellID"] = np.array(adata.obs_names, "S")


WRITERS = {
    "h5ad": None,
    "mtx": write_mtx,
    "h5": write_h5,
    "zarr": anndata.AnnData.write_zarr,
    "tsv.gz": write_table,
    "loom": write_loom,
}

"""One made-up study, and the ways in which programs and people write it to disk."""

import gzip
import io
from dataclasses import dataclass, replace
from functools import cache

import anndata
import h5py
import numpy as np
import pandas as pd
import scipy.io
from scipy import sparse

import cellsift
from cellsift.core.genes import _facts


@dataclass(frozen=True)
class Study:
    counts: pd.DataFrame
    """Cells by genes."""
    ids: pd.Series
    """By the genes' names."""

    @property
    def cells(self):
        return list(self.counts.index)

    @property
    def genes(self):
        return list(self.counts.columns)

    @property
    def gene_ids(self):
        return [self.ids.get(gene, gene) for gene in self.genes]

    @property
    def values(self):
        return self.counts.to_numpy()

    def with_counts(self, counts):
        if not isinstance(counts, pd.DataFrame):
            counts = pd.DataFrame(counts, self.cells, self.genes)
        return replace(self, counts=counts)

    def named(self, cells=None, genes=None):
        return self.with_counts(pd.DataFrame(self.values, cells or self.cells, genes or self.genes))

    def with_features(self, names, values):
        return self.with_counts(self.counts.join(pd.DataFrame(values, self.cells, names)))

    def with_droplets(self, count, depth):
        soup = self.values.sum(axis=0) / self.values.sum()
        droplets = np.random.default_rng(2).poisson(depth * soup, (count, len(soup)))
        return self.with_counts(
            pd.concat([self.counts, pd.DataFrame(droplets, barcodes(count, 3), self.genes)])
        )

    def split(self, parts):
        pieces = np.array_split(np.arange(len(self.cells)), parts)
        return [self.with_counts(self.counts.iloc[rows]) for rows in pieces]

    def detected_only(self):
        return self.with_counts(self.counts.loc[:, self.counts.any()])

    def logged(self, total=1e4):
        return np.log1p(self.values / self.values.sum(axis=1, keepdims=True) * total)

    def adata(self, **var):
        matrix = sparse.csr_matrix(self.values.astype(np.float32))
        return anndata.AnnData(
            matrix, pd.DataFrame(index=self.cells), pd.DataFrame(var, self.genes)
        )

    def by_gene(self):
        return self.counts.T.rename_axis("gene")


def barcodes(count, seed):
    bases = np.random.default_rng(seed).choice(list("ACGT"), (count, 16))
    return ["".join(row) + "-1" for row in bases]


@cache
def study(cells=120, genes=500, types=3):
    """Simulated counts under real human symbols and ids."""
    ids = {
        fact.symbol: key
        for key, fact in _facts("human").items()
        if key.startswith("ENSG0") and fact.type == "coding"
    }
    names = ["SEPTIN7", *list(ids)[:: len(ids) // genes][: genes - 1]]
    counts = cellsift.simulate(cells, types, genes=genes).X.toarray().astype(np.int64)
    counts[np.arange(genes) % cells, np.arange(genes)] += 1  # so that every gene is detected
    return Study(pd.DataFrame(counts, barcodes(cells, 1), names), pd.Series(ids)[names])


def frame(cells):
    """What was read, as a table of cells by genes."""
    return pd.DataFrame(cells.counts.dense(), list(cells.metadata.index), cells.counts.genes.names)


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if not isinstance(content, str | bytes):
        content = "".join(f"{line}\n" for line in content)
    content = content.encode() if isinstance(content, str) else content
    path.write_bytes(gzip.compress(content, 1) if path.suffix == ".gz" else content)
    return path


def matrix_market(path, values):
    content = io.BytesIO()
    scipy.io.mmwrite(content, sparse.coo_array(values), symmetry="general")
    return write(path, content.getvalue())


def triplet(folder, data, prefix="", features=None):
    usual = (f"{a}\t{b}\tGene Expression" for a, b in zip(data.gene_ids, data.genes, strict=True))
    write(folder / f"{prefix}barcodes.tsv.gz", data.cells)
    write(folder / f"{prefix}features.tsv.gz", features or usual)
    return matrix_market(folder / f"{prefix}matrix.mtx.gz", data.values.T)


def cellranger_h5(path, data, **features):
    path.parent.mkdir(parents=True, exist_ok=True)
    rows = sparse.csr_array(data.values)
    features = {
        "id": data.gene_ids,
        "name": data.genes,
        "feature_type": "Gene Expression",
    } | features
    with h5py.File(path, "w") as file:
        for name in "data", "indices", "indptr":
            file[f"matrix/{name}"] = getattr(rows, name)
        file["matrix/shape"], file["matrix/barcodes"] = rows.shape[::-1], np.array(data.cells, "S")
        for name, values in features.items():
            file[f"matrix/features/{name}"] = np.broadcast_to(np.array(values, "S"), rows.shape[1])
    return path


def h5ad(path, data, **var):
    path.parent.mkdir(parents=True, exist_ok=True)
    data.adata(**var).write_h5ad(path)
    return path


def h5mu(path, modalities, obs=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        group = file.create_group("mod")
        for name, adata in modalities.items():
            anndata.io.write_elem(group, name, adata)
        if obs is not None:
            anndata.io.write_elem(file, "obs", obs)
    return path


def loom(path, data, **about_cells):
    path.parent.mkdir(parents=True, exist_ok=True)
    texts = {"row_attrs/Accession": data.gene_ids, "row_attrs/Gene": data.genes}
    texts |= {
        f"col_attrs/{name}": each for name, each in ({"CellID": data.cells} | about_cells).items()
    }
    with h5py.File(path, "w") as file:
        file["matrix"] = data.values.T.astype(np.float32)
        for key, values in texts.items():
            file[key] = np.array([each.encode("ascii", "xmlcharrefreplace") for each in values])
    return path


def parse(folder, data, **about_cells):
    genes = pd.DataFrame({"gene_id": data.gene_ids, "gene_name": data.genes, "genome": "hg38"})
    write(folder / "all_genes.csv", genes.to_csv(index=False))
    cells = pd.DataFrame({"bc_wells": data.cells} | about_cells)
    write(folder / "cell_metadata.csv", cells.to_csv(index=False))
    return matrix_market(folder / "count_matrix.mtx", data.values)


def splicing_states(data):
    rng = np.random.default_rng(6)
    unspliced = rng.binomial(data.values, 0.3)
    ambiguous = rng.binomial(data.values - unspliced, 0.2)
    return data.values - unspliced - ambiguous, unspliced, ambiguous


def alevin_fry(folder, data):
    names = [name + state for state in ("", "-U", "-A") for name in data.gene_ids]
    write(folder / "alevin/quants_mat_cols.txt", names)
    write(folder / "alevin/quants_mat_rows.txt", data.cells)
    return matrix_market(folder / "alevin/quants_mat.mtx", np.hstack(splicing_states(data)) * 1.0)


def kb(folder, data, nac=False):
    folder = folder / "counts_unfiltered"
    write(folder / "cells_x_genes.barcodes.txt", data.cells)
    write(folder / "cells_x_genes.genes.txt", data.gene_ids)
    write(folder / "cells_x_genes.genes.names.txt", data.genes)
    states = zip((".mature", ".nascent", ".ambiguous"), splicing_states(data), strict=True)
    for state, values in states if nac else [("", data.values)]:
        matrix_market(folder / f"cells_x_genes{state}.mtx", values)


def long_table(path, data):
    rows = data.counts.rename_axis(index="cell", columns="gene").stack().rename("count")
    return write(path, rows[rows > 0].swaplevel().to_csv(sep="\t"))


def bd_rhapsody(path, data):
    top = "####################\n## Pipeline version 1\n## Sample: demo\n####################\n"
    return write(path, top + data.counts.to_csv(index_label="Cell_Index"))

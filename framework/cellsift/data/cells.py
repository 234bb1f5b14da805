"""From a reader's data set to cells that are ready to cluster."""

import re
from dataclasses import dataclass, replace
from typing import Any, get_args

import numpy as np

from cellsift.arrays import Labels, Table
from cellsift.data.dataset import Dataset
from cellsift.data.genes import identify
from cellsift.data.matrix import Matrix
from cellsift.data.rows import Rows
from cellsift.data.scale import InputScale, Verdict, judge_scale
from cellsift.data.scan import scan
from cellsift.errors import InputError, unknown

FEWEST_CELLS = 10

_COUNTS_LAYER = re.compile("count|umi|raw", re.IGNORECASE)
_UNUSABLE = Verdict("counts", "negative or missing values")


@dataclass(frozen=True)
class Cells:
    """An input, checked and measured. One of these serves any number of runs."""

    counts: Matrix
    metadata: Table
    checksum: str
    layer: str
    scale_reason: str
    paths: tuple[str, ...] = ()
    notices: tuple[str, ...] = ()
    batch_key: str | None = None
    sample_key: str | None = None

    def keyed(self, batch_key: str | None, sample_key: str | None) -> "Cells":
        """Name the batch and sample columns. Samples default to `sample`, then to the batches."""
        if batch_key is not None and (missing := self.column(batch_key).isna()).any():
            raise InputError(
                f"the batch column '{batch_key}' is missing for {missing.sum():,} cells, the first "
                f"being '{missing.idxmax()}'. Label or remove them."
            )
        if sample_key is None:
            sample_key = "sample" if "sample" in self.metadata else batch_key
        else:
            self.column(sample_key)
        return replace(self, batch_key=batch_key, sample_key=sample_key)

    def column(self, name: str) -> Any:
        if name not in self.metadata:
            raise InputError(unknown("metadata column", name, self.metadata.columns))
        return self.metadata[name]

    def codes(self, name: str) -> Labels:
        """A column as group numbers, with -1 where it is missing."""
        return np.asarray(self.column(name).factorize()[0], dtype=np.intp)

    def describe(self) -> str:
        counts = self.counts
        return (
            f"{counts.n_cells:,} cells x {counts.n_genes:,} genes from {self.layer}; "
            f"species: {counts.genes.species or 'not recognised'}; "
            f"scale: {counts.scale} ({self.scale_reason})"
        )


def prepare(dataset: Dataset, scale: InputScale | None = None, layer: str | None = None) -> Cells:
    """Choose the matrix, establish its scale and check every value."""
    if scale is not None and scale not in get_args(InputScale):
        raise InputError(unknown("scale", scale, get_args(InputScale)))
    if not dataset.layers:
        raise InputError("the input holds no expression matrix.")
    if len(dataset.metadata) < FEWEST_CELLS:
        raise InputError(
            f"the input has {len(dataset.metadata)} cells; clustering needs {FEWEST_CELLS} or more."
        )
    if layer is not None and layer not in dataset.layers:
        raise InputError(unknown("layer", layer, dataset.layers))

    notices = []
    name, verdict = _choose_layer(dataset, layer, scale_is_given=scale is not None)
    if layer is None and name != "X":
        notices.append(f"X does not hold counts, so '{name}' is used. --layer chooses another.")
    if scale is not None:
        verdict = Verdict(scale, "as given")
    if not verdict.certain:
        notices.append(f"The scale is taken to be {verdict.scale}. If it is not, give --scale.")

    chosen = dataset.layers[name]
    metadata = dataset.metadata.set_axis(dataset.metadata.index.astype(str))
    if chosen.rows.shape != (len(metadata), len(chosen.gene_names)):
        raise InputError(
            f"the matrix is {chosen.rows.shape[0]:,} x {chosen.rows.shape[1]:,}, but there are "
            f"{len(metadata):,} cells and {len(chosen.gene_names):,} genes."
        )
    if repeated := int(metadata.index.duplicated().sum()):
        notices.append(f"{repeated:,} cell names repeat. Results keep them, in the input's order.")
    genes = identify(chosen.gene_names, chosen.gene_ids)
    source, checksum = scan(chosen.rows, verdict.scale, genes, metadata.index.tolist())
    if (occupied := np.count_nonzero(source.genes_per_cell)) < FEWEST_CELLS:
        raise InputError(f"only {occupied} cells have any expression; {FEWEST_CELLS} are needed.")
    return Cells(Matrix.whole(source), metadata, checksum, name, verdict.reason, (), tuple(notices))


def _choose_layer(dataset: Dataset, layer: str | None, scale_is_given: bool) -> tuple[str, Verdict]:
    """X if it holds counts; else counts beside it; else the first matrix that is not centred."""
    names = [name for name in dataset.layers if name == "X" or _COUNTS_LAYER.search(name)]
    names.sort(key=lambda name: (name != "X", name != "counts", name == "raw"))
    if layer is None and not names:
        raise InputError(f"the input has no X. Choose a --layer: {', '.join(dataset.layers)}.")
    verdicts = {}
    for name in names if layer is None else [layer]:
        verdicts[name] = verdict = _judge(dataset.layers[name].rows)
        if verdict is not _UNUSABLE and (verdict.scale == "counts" or scale_is_given):
            return name, verdict
    return min(verdicts.items(), key=lambda entry: entry[1] is _UNUSABLE)


def _judge(rows: Rows) -> Verdict:
    """Judge from a few runs of cells spread over the matrix, which are cheap to read from disk."""
    starts = np.linspace(0, rows.shape[0], 4, endpoint=False).astype(np.intp)
    cells = np.unique(np.minimum(starts[:, None] + np.arange(50), rows.shape[0] - 1))
    block = rows.read(cells)
    if not (np.isfinite(block.data) & (block.data >= 0)).all():
        return _UNUSABLE
    return judge_scale(block)

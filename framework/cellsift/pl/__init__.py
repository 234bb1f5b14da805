"""Figures of a result. Each function returns a matplotlib figure, and leaves pyplot alone."""

from cellsift.pl.clusters import composition, heatmap
from cellsift.pl.graphs import network, taxonomy, tree
from cellsift.pl.scatter import umap
from cellsift.pl.style import palette

__all__ = ["composition", "heatmap", "network", "palette", "taxonomy", "tree", "umap"]

from cellsift import Filter, Keep, Matrix


class Basic(Filter):
    """Drops only the cells and genes that have no expression at all."""

    name = "basic"

    def run(self, counts: Matrix) -> Keep:
        return Keep(counts.genes_per_cell > 0, counts.cells_per_gene() > 0, reason="empty")

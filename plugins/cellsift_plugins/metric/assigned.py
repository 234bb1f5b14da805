from cellsift import Mask, Metric


class Assigned(Metric):
    """The share of cells that have a cluster."""

    name = "assigned"

    def run(self, assigned: Mask) -> float:
        return float(assigned.mean())

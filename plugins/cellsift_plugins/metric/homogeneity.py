from cellsift import Labels, Metric


class Homogeneity(Metric):
    """How nearly each cluster holds one type. More clusters raise it."""

    name = "homogeneity"

    def run(self, found: Labels, truth: Labels) -> float:
        from sklearn.metrics import homogeneity_score

        return float(homogeneity_score(truth, found))

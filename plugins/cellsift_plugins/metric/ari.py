from cellsift import Labels, Metric


class AdjustedRand(Metric):
    """The adjusted Rand index."""

    name = "ari"

    def run(self, found: Labels, truth: Labels) -> float:
        from sklearn.metrics import adjusted_rand_score

        return float(adjusted_rand_score(truth, found))

from cellsift import Labels, Metric


class AdjustedMutualInformation(Metric):
    """Mutual information, adjusted for chance."""

    name = "ami"

    def run(self, found: Labels, truth: Labels) -> float:
        from sklearn.metrics import adjusted_mutual_info_score

        return float(adjusted_mutual_info_score(truth, found))

"""Refit the four numbers of `tree: on_off`, and score each study by a fit that left it out.

    python benchmarks/refit.py [--seeds N] [--all-studies]

The numbers printed first are the stage's defaults.
"""

import argparse
from dataclasses import dataclass

import numpy as np
import pandas as pd
from labelled_sets import SET_ASIDE, SHARED, auto, names, read, scores, study, truth
from scipy.ndimage import gaussian_filter1d
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from cellsift.core.tree import node_id
from cellsift.results.levels import hierarchy_of
from cellsift_plugins.tree.on_off import OnOff

PARAMETERS = ["on_off_weight", "angle_weight", "distance_weight", "intercept"]
SHIFTS = np.linspace(-1, 1, 41)
MARGIN = 0.25
"""Off the best intercept. Cuts this near are as good, and a type that is missed still shows as a state."""
MEASURES = ["ari", "type_f1", "tree_f1"]
PEERS = ["scanpy", "scanpy_resolution_0.3", "scranpy"]


@dataclass
class Joins:
    """One run's tree, as the joins whose sides are large enough to be types."""

    study: str
    leaf_types: np.ndarray
    """Leaves by published types: numbers of cells."""
    sides: np.ndarray
    """Joins by 2 by leaves: which leaves lie under each side."""
    features: np.ndarray

    @classmethod
    def of(cls, name, result):
        tree, types = hierarchy_of(result), truth(result)
        known = (types >= 0) & (tree.labels >= 0)
        leaf_types = np.zeros((len(tree.paths), types.max() + 1))
        np.add.at(leaf_types, (tree.labels[known], types[known]), 1)
        parents = sorted({node[:-1] for node in tree.evidence})
        sides = np.array([[tree.owners([(*node, n)]) == 0 for n in (0, 1)] for node in parents])
        sizes = sides @ np.bincount(tree.labels[tree.labels >= 0])
        kept = np.flatnonzero(sizes.min(axis=1) >= OnOff().smallest_side(len(types)))
        evidence = result.nodes.set_index("node").loc[[node_id((*parents[n], 0)) for n in kept]]
        features = np.log(evidence[["on_off", "angle", "distance"]].to_numpy(float))
        return cls(study(name), leaf_types, sides[kept], features)

    def examples(self):
        """How unlike the published types of each join's sides are, and the join's weight."""
        first, second = (self.sides @ self.leaf_types).transpose(1, 0, 2)
        unlike = 1 - (normalize(first) * normalize(second)).sum(axis=1)
        sizes = first.sum(axis=1), second.sum(axis=1)
        weights = np.sqrt(sizes[0] * sizes[1] / np.maximum(sizes[0] + sizes[1], 1))
        return np.clip(unlike, 0, 1), weights / weights.sum()

    def quality(self, undone):
        """ARI plus type F1, when these joins and all above them are undone."""
        under = self.sides.any(axis=1)
        has_undone_below = (under[:, None] >= under[undone]).all(axis=2).any(axis=1)
        signatures = self.sides[has_undone_below].reshape(-1, len(self.leaf_types)).T
        cluster = np.unique(signatures, axis=0, return_inverse=True)[1]
        table = np.eye(cluster.max() + 1)[cluster].T @ self.leaf_types
        rows, columns = table.sum(axis=1), table.sum(axis=0)
        both, found, true, every = ((n * (n - 1)).sum() for n in (table, rows, columns, rows.sum()))
        chance = found * true / every
        ari = (both - chance) / ((found + true) / 2 - chance)
        return ari + (2 * table / np.maximum(rows[:, None] + columns, 1)).max(axis=0).mean()


def fit(trees):
    """The weights by logistic regression; then the intercept that gives the best cuts."""
    features = np.vstack([tree.features for tree in trees])
    unlike, weights = np.hstack([tree.examples() for tree in trees])
    model = LogisticRegression(C=np.inf, max_iter=1000).fit(
        np.vstack([features, features]),
        np.repeat([1, 0], len(features)),
        sample_weight=np.append(weights * unlike, weights * (1 - unlike)),
    )
    odds = [model.decision_function(tree.features) for tree in trees]
    qualities = [
        sum(tree.quality(each + shift > 0) for tree, each in zip(trees, odds, strict=True))
        for shift in SHIFTS
    ]
    # Smoothed, since one join in one set can make a step.
    shift = SHIFTS[gaussian_filter1d(qualities, 4, mode="nearest").argmax()]
    numbers = np.append(model.coef_[0], model.intercept_ + shift - MARGIN)
    return dict(zip(PARAMETERS, numbers.round(2).tolist(), strict=True))


def report(left_out):
    peers = pd.read_csv(SHARED / "peers/recovery.tsv", sep="\t").set_index(["method", "dataset"])
    print(left_out.round(2).to_string())
    aside = left_out.index.map(study).isin(SET_ASIDE)
    parts = {"design": left_out[~aside], "set aside": left_out[aside], "all": left_out}
    for title, part in parts.items():
        if len(part):
            rows = {"auto": part} | {peer: peers.loc[peer].loc[part.index] for peer in PEERS}
            means = pd.DataFrame({name: table[MEASURES].mean() for name, table in rows.items()})
            print(f"\n{title}: {len(part)} sets\n{means.T.round(3).to_string()}")
    print(f"\nsets that came out as one cluster: {list(left_out.index[left_out['fewest'] == 1])}")


def refit(seeds, all_studies):
    fitted = [name for name in names() if all_studies or study(name) not in SET_ASIDE]
    trees = [Joins.of(name, auto(read(name), rng=seed)) for name in fitted for seed in range(seeds)]
    print(f"fitted to {len(fitted)} sets: {fit(trees)}", flush=True)
    fits = {
        left_out: fit([tree for tree in trees if tree.study != left_out])
        for left_out in set(map(study, names()))
    }
    rows = {}
    for name in names():
        settings = {f"tree.{key}": value for key, value in fits[study(name)].items()}
        runs = pd.DataFrame(scores(auto(read(name), settings, rng=seed)) for seed in range(seeds))
        rows[name] = {**runs.mean(), "fewest": runs["clusters"].min()}
    report(pd.DataFrame(rows).T)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--all-studies", action="store_true", help="fit to those set aside too")
    refit(**vars(parser.parse_args()))

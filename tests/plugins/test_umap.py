import numpy as np
from sklearn.manifold import trustworthiness
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier

import cellsift
from support import QUICK, simulated, stage


def predictability(places, labels):
    return cross_val_score(KNeighborsClassifier(), places, labels, cv=3).mean()


def test_neighbours_stay_neighbours_even_beyond_the_landmarks():
    from sklearn.datasets import load_digits

    points, digits = load_digits(return_X_y=True)
    clusters = cellsift.Clusters.single(len(points))
    for landmarks, least in [(2000, 0.98), (600, 0.96)]:
        layouts = stage("embed", "umap", landmarks=landmarks)(
            expression=None, clusters=clusters, points=points
        )
        assert trustworthiness(points, layouts["X_umap"]) > least  # two PCs give 0.83
        assert predictability(layouts["X_umap"], digits) > 0.9


def test_removed_batches_do_not_come_back_and_jobs_do_not_matter():
    adata = simulated(batches=2, batch_effect=0.5)
    steps = QUICK["steps"] | {"integrate": "harmony", "assign": "nearest_centroid"}
    steps |= {"embed": "umap"}
    one, two = (cellsift.run(adata, {"steps": steps}, batch_key="batch", jobs=n) for n in (1, 2))
    np.testing.assert_array_equal(one.layout, two.layout)
    assert predictability(one.layout, adata.obs["label"]) > 0.95
    assert predictability(one.layout, adata.obs["batch"]) < 0.7

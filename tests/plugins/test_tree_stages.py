"""The stages behind `auto`, each against planted truth or a plain version of itself."""

import numpy as np
import pytest
from scipy import stats
from scipy.cluster.hierarchy import linkage
from sklearn.metrics import adjusted_rand_score, f1_score
from sklearn.neighbors import NearestNeighbors

from cellsift import Clusters, Embedding, Hierarchy, Notes, OnePopulation, identify
from cellsift_plugins._shared.gene_lists import identity_weights
from cellsift_plugins._shared.split_test import SplitTest
from cellsift_plugins.tree._agglomerate import highest_below, leaves_under, with_outliers_lifted
from cellsift_plugins.tree._contrasts import Contrast, contrast, groups_of, radius
from cellsift_plugins.tree.on_off import _cost
from support import logged, matrix_of, stage


def planted(sizes, seed=0, genes=600, markers=15):
    """Poisson counts, with `markers` scarce genes switched on in each type."""
    rng = np.random.default_rng(seed)
    truth = np.repeat(np.arange(len(sizes)), sizes)
    rates = np.tile(rng.lognormal(-1, 1, genes), (len(sizes), 1))
    rates[:, : markers * len(sizes)] = 0.01 + 3 * np.repeat(np.eye(len(sizes)), markers, axis=1)
    return rng.poisson(rates[truth]).astype(np.float32), truth


def embedded(counts):
    expression = logged(matrix_of(counts))
    points = stage("reduce", "pca", rank=8, scale=True)(selected=expression).coordinates
    return {"expression": expression, "selected": expression, "points": points}


def between(counts, labels, batch=None):
    batch = np.zeros_like(labels) if batch is None else batch
    points = embedded(counts)["points"]
    return groups_of(matrix_of(counts), points, nearest(points), labels, batch)


def nearest(points):
    return NearestNeighbors(n_neighbors=40).fit(points).kneighbors(return_distance=False)


@pytest.mark.parametrize("seed", range(3))
def test_on_off_against_scipys_wilson_interval(seed):
    counts, truth = planted([40, 15], seed, genes=80, markers=3)

    def one_way(inside, outside):
        confidence = 2 * stats.norm.cdf(3) - 1
        tests = [stats.binomtest(int(n), len(inside)) for n in (inside > 0).sum(axis=0)]
        lower = np.array([test.proportion_ci(confidence, "wilson").low for test in tests])
        pct_in, pct_out = (inside > 0).mean(axis=0), (outside > 0).mean(axis=0)
        scores = (lower / (pct_in + 3 * pct_out + 0.05))[lower > 1.25 * pct_out]
        return np.sort([*scores, *[0.1] * 5])[-5:].mean()

    first, second = counts[truth == 0], counts[truth == 1]
    expected = min(one_way(first, second), one_way(second, first))
    assert contrast(*between(counts, truth)).on_off == pytest.approx(expected, rel=1e-4)


def test_joined_groups_equal_the_group_of_their_cells():
    counts, truth = planted([30, 50, 40])
    batch = np.arange(120) % 3
    first, second, third = between(counts, truth, batch)
    direct = contrast(*between(counts, (truth == 2).astype(int), batch))
    joined = contrast(first + second, third)
    # The radius is measured on the leaves.
    assert joined.distance == pytest.approx(direct.distance, rel=0.02)
    assert tuple(joined._replace(distance=direct.distance)) == pytest.approx(
        tuple(direct), rel=1e-4
    )


def test_a_batchs_genes_are_not_on_and_off_within_batches():
    counts, batch = planted([300, 300])
    sides = batch ^ (np.arange(600) % 10 == 0)
    assert contrast(*between(counts, sides)).on_off > 0.55
    assert contrast(*between(counts, sides, batch)).on_off < 0.3


def test_links_count_the_edges_between_neighbours():
    counts, truth = planted([30, 50, 40])
    ends = truth[nearest(embedded(counts)["points"])]
    across = (ends[truth == 0] == 1).sum() + (ends[truth == 1] == 0).sum()
    fewer = min(ends[truth == side].size + (ends == side).sum() for side in (0, 1))
    assert across > 0
    assert contrast(*between(counts, truth)[:2]).links == pytest.approx(across / fewer)


def test_the_radius_is_set_neither_by_the_commonest_type_nor_by_a_few_far_cells():
    def radius_of(sizes):
        labels = np.repeat(np.arange(len(sizes)), sizes)
        points = np.random.default_rng(0).normal(size=(len(labels), 5))
        points[:, 0] += np.array([0, 20, 80])[labels]
        return radius(points - points.mean(axis=0), labels)

    even = radius_of([500, 500])
    assert even == pytest.approx(np.sqrt(10**2 + 4), rel=0.02)
    assert radius_of([900, 100]) > 0.85 * even  # the plain mean is 0.4 of it
    assert radius_of([500, 500, 5]) < 1.6 * even


@pytest.mark.parametrize("case", [str.upper, str.capitalize])
def test_genes_of_donors_and_states_are_known_in_both_species(case):
    markers = ["CD3E", "MS4A1", "SOX2", "ALB", "COL1A1", "PECAM1", "EPCAM", "GAD1", "tdTomato"]
    others = ["XIST", "DDX3Y", "MKI67", "ISG15", "FOS", "HSPA1A", "RPL13", "MALAT1"]
    genes = identify(list(map(case, markers + others)))
    assert identity_weights(genes) == pytest.approx([1] * 9 + [1 / 3] * 8)
    assert list(identity_weights(genes.take(np.array([16])))) == [1]


def test_a_small_type_is_lifted_out_of_its_host_and_no_further():
    # Leaf 1 is small, and lies deep in the type of 0, 2 and 3. Leaf 4 is another type.
    joins = np.array([[0, 1], [2, 5], [6, 3], [7, 4]])
    sizes = np.array([[100, 8], [90, 108], [198, 80], [278, 200]])
    lifted = with_outliers_lifted(joins, sizes, np.array([True, False, False, True]))
    nodes = [sorted(leaves) for leaves in leaves_under(lifted)[5:]]
    assert nodes == [[0, 2], [0, 2, 3], [0, 1, 2, 3], [0, 1, 2, 3, 4]]


@pytest.mark.parametrize("seed", range(20))
def test_lifting_keeps_one_tree_of_all_the_leaves(seed):
    rng = np.random.default_rng(seed)
    joins = linkage(rng.normal(size=(30, 2)))[:, :2].astype(int)
    cells = rng.lognormal(3, 2, 30)
    sizes = np.array([cells[leaves].sum() for leaves in leaves_under(joins)])[joins]
    lifted = with_outliers_lifted(joins, sizes, rng.random(29) < 0.2)
    assert sorted(lifted.ravel()) == list(range(58))
    assert sorted(leaves_under(lifted)[-1]) == list(range(30))


@pytest.mark.parametrize(("measure", "sign"), [("on_off", 1), ("one_way", 1), ("links", -1)])
def test_pairs_are_joined_later_for_their_genes_and_sooner_for_their_links(measure, sign):
    usual = Contrast(on_off=0.2, one_way=0.4, angle=0.5, distance=0.5, links=0.1, size=20)
    raised = usual._replace(**{measure: getattr(usual, measure) + 0.1})
    assert np.sign(_cost(raised) - _cost(usual)) == sign


def test_highest_below():
    joins = np.array([[0, 1], [2, 3], [5, 4], [7, 6]])
    assert list(highest_below(joins, np.array([5, 1, 2, 3]))) == [5, 1, 5, 5]


@pytest.mark.parametrize("seed", range(3))
def test_the_tree_joins_random_pieces_of_each_type(seed):
    counts, truth = planted([300, 100, 24], seed)
    pieces = truth * 3 + np.random.default_rng(seed).integers(3, size=len(truth))
    tree = stage("tree", "on_off")(clusters=Clusters(pieces), **embedded(counts))
    for level in ("type", "state"):
        assert adjusted_rand_score(truth, tree.cut(tree.level(level)).labels) == 1
    assert len(tree.paths) == 9
    assert len(tree.evidence) == 16


@pytest.mark.parametrize("seed", range(5))
def test_pieces_of_noise_are_one_population(seed):
    inputs = embedded(planted([400], seed)[0])
    pieces = stage("cluster", "louvain", resolution=3, starts=1)(points=inputs["points"])
    with pytest.raises(OnePopulation):
        stage("tree", "on_off")(clusters=pieces, **inputs)


@pytest.mark.parametrize("cells", [100, 1000])
def test_the_null_of_a_split_is_the_top_eigenvalue_of_independent_genes(cells):
    expression = logged(matrix_of(planted([cells])[0]))
    test = SplitTest(expression, np.arange(cells) % 2, None)
    values = np.random.default_rng(0).permuted(expression.dense() * test.weights, axis=0)
    top = np.linalg.norm(values - values.mean(axis=0), 2) ** 2
    assert test.null_squares([0, 1]) == pytest.approx(top, rel=0.08)


def test_subclusters_part_types_that_the_embedding_missed():
    counts, truth = planted([200, 20, 100])
    groups = (truth == 2).astype(int)
    blind = groups[:, None] + np.random.default_rng(0).normal(0, 0.1, (320, 20))
    pieces = stage("refine", "subcluster")(
        expression=logged(matrix_of(counts)), clusters=Clusters(groups), embedding=Embedding(blind)
    ).labels
    majority = np.array([np.bincount(truth[pieces == n]).argmax() for n in range(pieces.max() + 1)])
    assert f1_score(truth == 1, majority[pieces] == 1) > 0.9
    assert (groups == (majority[pieces] == 2)).all()


@pytest.mark.parametrize("form", ["counts", "log"])
def test_the_sample_keeps_a_rare_type(form):
    counts, truth = planted([2000, 1000, 15])
    if form == "log":
        counts = np.log1p(counts / counts.sum(axis=1, keepdims=True) * 1e4)
    sample = stage("sample", "rare_first", size=200)(counts=matrix_of(counts))
    assert len(sample) == 200
    assert (truth[sample] == 2).sum() >= 14
    assert np.bincount(truth[sample]).min() >= 14


def test_only_true_repeats_are_left_out():
    counts, notes = planted([50])[0], Notes()
    same_totals = counts[:5, ::-1]
    matrix = matrix_of(np.vstack([counts, same_totals, counts[10:20]]))
    assert list(stage("sample", "rare_first")(counts=matrix, notes=notes)) == list(range(55))
    assert notes.notices[0].startswith("10 cells")


def test_the_discriminant_places_cells_within_their_batch():
    """The second batch looks like the second type."""
    rng = np.random.default_rng(0)
    truth, batch = np.arange(800) % 2, np.arange(800) // 400
    rates = np.ones((800, 200))
    rates[:, :60] *= (2.0 ** (truth + batch))[:, None]
    expression, sample = logged(matrix_of(rng.poisson(4 * rates))), np.arange(0, 800, 3)
    inputs = {
        "expression": expression.take(sample),
        "clusters": Clusters(truth[sample]),
        "all_expression": expression,
    }
    assign = stage("assign", "discriminant")
    aware = assign(**inputs, removed_batch=batch[sample], all_removed_batch=batch)
    assert (aware.labels == truth).mean() > 0.98
    assert (assign(**inputs).labels == truth).mean() < 0.9


def test_the_discriminant_keeps_a_rare_type_that_one_axis_sets_apart():
    counts, truth = planted([700, 12])
    expression = logged(matrix_of(counts))
    inputs = {"expression": expression, "all_expression": expression, "clusters": Clusters(truth)}
    assert (stage("assign", "discriminant")(**inputs).labels == truth).all()


def test_the_discriminant_gives_each_cell_a_leaf_of_its_type():
    """Leaves that were cut in noise, with a tenth of the cells in a leaf of the wrong type."""
    counts, truth = planted([200, 200])
    rng = np.random.default_rng(0)
    leaves = 4 * (truth ^ (rng.random(400) < 0.1)) + rng.integers(4, size=400)
    paths = [divmod(leaf, 4) for leaf in range(8)]
    expression = logged(matrix_of(counts))
    found = stage("assign", "discriminant")(
        expression=expression,
        all_expression=expression,
        clusters=Clusters(leaves, paths=paths),
        hierarchy=Hierarchy(leaves, paths, {"type": [(0,), (1,)]}),
    ).labels
    assert (found // 4 == truth).all()
    assert len(set(found)) == 8


def test_genes_are_chosen_within_batches():
    rng = np.random.default_rng(0)
    kind, batch = np.arange(400) % 2, np.arange(400) // 200
    rates = np.tile(rng.lognormal(0, 1, 1000), (400, 1))
    rates[:, :5] = 0.1 + 3 * kind[:, None]
    rates[:, 5:10] = 0.1 + 6 * batch[:, None]
    expression = logged(matrix_of(rng.poisson(rates)))
    select = stage("select", "excess_variance", genes=5)
    assert list(select(expression=expression)) == [5, 6, 7, 8, 9]
    assert list(select(expression=expression, removed_batch=batch)) == [0, 1, 2, 3, 4]


def test_scaled_components_are_those_of_the_clipped_z_scores():
    expression = logged(matrix_of(planted([300, 100, 2])[0]))
    expression = expression.take(genes=expression.cells_per_gene() > 0)
    scores = np.minimum(stats.zscore(expression.dense(), ddof=1), 10)
    left, singular, _ = np.linalg.svd(scores - scores.mean(axis=0), full_matrices=False)
    pca = {"rank": 2, "spare": 1, "scale": True}
    found = stage("reduce", "pca", **pca)(selected=expression).coordinates
    assert np.abs(found) == pytest.approx(np.abs(left * singular)[:, :3], abs=0.05)
    projected = stage("reduce", "pca", **pca, fit_cells=300)(selected=expression).coordinates
    assert abs(np.corrcoef(projected[:, 0], found[:, 0])[0, 1]) > 0.99

import networkx
import numpy as np
import pytest
from scipy import sparse, stats
from sklearn.neighbors import NearestNeighbors
from sklearn.svm import LinearSVC

from cellsift import Clusters, InputError, OnePopulation
from cellsift.core.genes import identify
from cellsift_plugins.select import _correlated as correlated
from cellsift_plugins.select import guide_genes
from cellsift_plugins.select._gene_profiles import GeneProfiles
from cellsift_plugins.select._guides import HeatMap, choose_guides
from support import logged, matrix_of, optional_module, shared, simulated, stage


@pytest.fixture
def expression(adata):
    return logged(matrix_of(adata.X))


@pytest.fixture
def truth(adata):
    return adata.obs["label"].cat.codes.to_numpy(np.intp)


def test_fold_filter_against_sorting(expression):
    ordered = np.sort(expression.dense(), axis=0)
    kept = stage("filter", "fold_variable", fold=9)(expression=expression).genes
    np.testing.assert_array_equal(kept, ordered[-4] - ordered[3] > np.log2(9))
    assert (
        0
        < stage("filter", "fold_variable", max_genes=100)(expression=expression).genes.sum()
        <= 100
    )
    assert stage("filter", "fold_variable", fold=90)(expression=expression).genes.sum() >= 50


def test_outlier_cells(expression):
    expressed = (expression.dense() > 1).sum(axis=1)
    kept = stage("filter", "outlier_cells", min_genes=500)(expression=expression).cells
    np.testing.assert_array_equal(kept, expressed >= 500)
    assert 0 < kept.sum() < 600


def test_a_users_gene_list(adata, tmp_path):
    counts, path = matrix_of(adata.X, adata.var_names), tmp_path / "genes.csv"
    path.write_text("\ufeffMy genes;\r\n\r\n" + "".join(f'"GENE{n}";x\r\n' for n in range(150)))
    kept = stage("filter", "protein_coding", genes=path)(counts=counts).genes
    assert list(np.flatnonzero(kept)) == list(range(150))
    path.write_text("CD3E\n")
    with pytest.raises(InputError, match="names none"):
        stage("filter", "protein_coding", genes=path)(counts=counts)


@pytest.mark.parametrize(
    ("file", "ours", "least"),
    [
        ("hs_hgnc_tfs.txt", guide_genes.TRANSCRIPTION_FACTORS, 0.7),
        ("mm_mgi_tfs.txt", guide_genes.TRANSCRIPTION_FACTORS, 0.65),
        ("cell_cycle_human.gmt", guide_genes.CELL_CYCLE, 0.8),
        ("cell_cycle_mouse.gmt", guide_genes.CELL_CYCLE, 0.8),
    ],
)
def test_our_lists_cover_published_ones(file, ours, least):
    genes = identify(shared(f"data/genes/{file}").read_text().split())
    assert guide_genes._built_in_list(ours, genes)[genes.protein_coding].mean() > least


def test_pagerank_against_networkx(expression):
    sampler = stage("sample", "pagerank", size=100)
    points = sampler.points(expression, None)
    graph = networkx.Graph()
    for cell, near in enumerate(
        NearestNeighbors(n_neighbors=10, metric="cosine").fit(points).kneighbors(points)[1]
    ):
        graph.add_edges_from((cell, other) for other in near)
    ranks = networkx.pagerank(graph, tol=1e-12, max_iter=1000)
    expected = np.array([ranks[cell] for cell in range(600)])
    np.testing.assert_allclose(
        sampler.scores(sampler.nearest_by_angle(expression, None)), expected, 1e-5
    )
    assert set(sampler(expression=expression)) == set(np.argsort(-expected)[:100])


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("geometric", {}),
        ("louvain_pagerank", {"louvain_above": 10}),
        ("louvain_pagerank", {"louvain_above": 10, "part_size": 100}),
    ],
)
def test_samplers_favour_a_rare_type(name, options):
    adata = simulated(6000, 3)
    adata = adata[
        (adata.obs["label"] == "type0")
        | (adata.obs.groupby("label", observed=True).cumcount() < 30)
    ]
    chosen = stage("sample", name, size=300, **options)(expression=logged(matrix_of(adata.X)))
    assert len(chosen) == 300
    assert (adata.obs["label"].iloc[chosen] == "type2").sum() >= 6  # chance gives 2.5


def brute_force_modules(values, rho):
    r, hits = np.corrcoef(values), {}
    for seed in np.flatnonzero((r > rho).sum(axis=1) > 5):
        partners = np.flatnonzero(r[seed] > rho)
        without = np.corrcoef(np.delete(values[partners], values[seed].argmax(), axis=1))
        kept = (np.abs(without[list(partners).index(seed)]) > rho).sum() - 1
        if kept >= 1 and (kept + 1) / len(partners) >= 0.5 and without.mean() >= rho:
            hits[seed] = kept
    chosen = set()
    for seed in sorted(hits, key=lambda seed: -hits[seed]):
        if seed not in chosen:
            chosen |= set(np.flatnonzero(r[seed] > rho))
    return sorted(chosen)


@pytest.mark.parametrize("seed", range(3))
def test_correlated_genes_against_brute_force(seed):
    values = logged(matrix_of(simulated(150, 4, rng=seed).X)).dense().T.astype(float)
    values = values[(values > 0).sum(axis=1) > 2]
    profiles = GeneProfiles.of(sparse.csr_array(values))
    found, rho = correlated.correlated_genes(profiles, 0.25, 5000, True, np.random.default_rng(0))
    assert (list(found), rho) == (brute_force_modules(values, 0.25), 0.25)
    fewer, raised = correlated.correlated_genes(
        profiles, 0.25, len(found) - 1, True, np.random.default_rng(0)
    )
    assert raised > 0.3
    assert list(fewer) == brute_force_modules(values, raised)


@pytest.mark.parametrize(
    ("rule", "blocks"), [("no", [0, 1, 2, 3]), ("conservative", [0, 2, 3]), ("stringent", [0, 3])]
)
def test_guides_favour_factors_and_avoid_the_cycle(rule, blocks):
    rng = np.random.default_rng(0)
    values = np.repeat(rng.normal(size=(4, 500)), 6, axis=0) + rng.normal(0, 0.6, (24, 500))
    genes, names = np.arange(24), np.array([f"g{n:02}" for n in range(24)], object)
    is_factor, is_cycle = np.isin(genes, [1, 2]), np.isin(genes, [6, 7, 12])
    guides, _ = choose_guides(HeatMap(genes, values), names, is_factor, is_cycle, rule)
    assert sorted(set(guides // 6)) == blocks
    assert {1, 2} <= set(guides)


@pytest.mark.parametrize("cells", [60, 300, 1500])
def test_noise_has_no_guide_genes(cells):
    with pytest.raises(OnePopulation):
        stage("select", "guide_genes")(expression=logged(matrix_of(simulated(cells, 1).X)))


@pytest.mark.parametrize("shape", [(200, 80), (60, 300)])
def test_tracy_widom_counts_eigenvalues(shape):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(shape[0], 7)) @ rng.normal(size=(7, shape[1])) + 3 * rng.normal(
        size=shape
    )
    z, (cells, genes) = stats.zscore(values, axis=1), shape
    root = np.sqrt(genes - 1) + np.sqrt(cells)
    bound = root**2 + 3.273 * root * (1 / np.sqrt(genes - 1) + 1 / np.sqrt(cells)) ** (1 / 3)
    expected = (np.linalg.eigvalsh(z @ z.T) > bound).sum()
    assert expected > 3
    assert (
        len(stage("rank", "tracy_widom", multiple=2)(values=values.astype(np.float32)))
        == 2 * expected
    )


@pytest.mark.parametrize("rank", [4, 12])
def test_snmf_reaches_nimfas_objective(expression, rank):
    optional_module("nimfa")
    selected = expression.take(np.arange(250), np.arange(200))
    values = selected.dense()

    def objective(name):
        fit = stage("reduce", name, rank=rank)(selected=selected)
        w, h = fit.coordinates, fit.loadings
        assert min(w.min(), h.min()) >= 0
        return (
            ((values - w @ h) ** 2).sum()
            + values.max() ** 2 * (w**2).sum()
            + 1e-4 * (h.sum(axis=0) ** 2).sum()
        )

    assert objective("snmf") <= 1.01 * objective("nimfa")


@pytest.mark.parametrize("shortlist", [False, True])
def test_markerfinder_against_scipy(expression, truth, shortlist):
    truth[:40], values = -1, expression.dense().astype(float)
    varying = np.flatnonzero(values.std(axis=0) > 0)
    tests = [stats.pearsonr(values[:, varying], (truth == n)[:, None] * 1.0) for n in range(4)]
    rho, expected = np.array([test.statistic for test in tests]), []
    for cluster in range(4):
        ranked = np.argsort(-rho[cluster])[: 25 if shortlist else None]
        own = [g for g in ranked if rho[:, g].argmax() == cluster and rho[cluster, g] > 0.1][:25]
        expected += [
            (cluster, str(varying[g]), rho[cluster, g], tests[cluster].pvalue[g]) for g in own
        ]
    table = stage("markers", "markerfinder", top=25, shortlist=shortlist)(
        expression=expression, clusters=Clusters(truth)
    )
    assert list(zip(table["cluster"], table["gene"], strict=True)) == [row[:2] for row in expected]
    np.testing.assert_allclose(table[["score", "p"]], [row[2:] for row in expected], 1e-3)


def test_markerfinder_within_batches_ignores_a_batch_shift(truth):
    rng = np.random.default_rng(0)
    batch = ((truth == 0) ^ (rng.random(600) < 0.2)).astype(np.intp)
    values = rng.random((600, 2)) + np.column_stack([batch, truth == 0]) * 3
    inputs = {
        "expression": matrix_of(values, ["batch", "type"], "log2"),
        "clusters": Clusters(truth),
    }
    finder = stage("markers", "markerfinder", min_rho=0.2)
    assert set(finder(**inputs)["gene"]) == {"batch", "type"}
    assert set(finder(**inputs, removed_batch=batch)["gene"]) == {"type"}


def test_fitness_drops_a_cluster_of_strangers_and_the_svm_places_them(expression, truth):
    labels = np.where(np.arange(600) < 30, 4, truth)
    refined = stage("refine", "marker_fitness")(expression=expression, clusters=Clusters(labels))
    np.testing.assert_array_equal(refined.labels, np.where(labels == 4, -1, truth))
    for name in ("linear_svm", "nearest_centroid"):
        placed = stage("assign", name)(
            expression=expression, all_expression=expression, clusters=refined
        )
        assert (placed.labels == truth).mean() > 0.99


@pytest.mark.parametrize("count", [3, 20])
def test_svm_against_liblinear(count):
    centroids = np.random.default_rng(count).gamma(1, 1, (count, 30))
    weights, offsets = stage("assign", "linear_svm").classifier(centroids)
    expected = LinearSVC(dual=False, tol=1e-10).fit(centroids, range(count))
    np.testing.assert_allclose(weights.T, expected.coef_, atol=1e-4)
    np.testing.assert_allclose(offsets, expected.intercept_, atol=1e-4)


def test_when_no_cluster_is_fit_the_closest_are_merged_until_one_is(expression, truth):
    shards = Clusters(truth * 25 + np.arange(600) % 25).by_size()
    refined = stage("refine", "marker_fitness", min_rho=0.5)(expression=expression, clusters=shards)
    assert len(set(truth[refined.labels == 0])) == 1

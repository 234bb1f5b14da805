import anndata
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score, homogeneity_score

import cellsift
from cellsift import Clusters, OnePopulation
from support import ari, labelled, logged, matrix_of, simulated, stage

DONORS_GENES = """
    XIST RPS4Y1 ISG15 DDX3Y IFIT1 EIF1AY IFIT3 KDM5D MX1 UTY OAS1 FOS RSAD2 JUN IFI6 EGR1 IFI44L ATF3
    CXCL10 HSPA1A OAS2 DNAJB1 XAF1 DUSP1
""".split()  # noqa: SIM905
MARKERS = [f"marker{n}" for n in range(len(DONORS_GENES))]


def run(data, recipe="auto", **options):
    return cellsift.run(data, recipe, **{"report": False} | options)


@pytest.fixture(scope="module")
def with_states():
    """Four types. Half of the first turns a tenth of its genes up twofold: a state, not a type."""
    adata, rng = simulated(1200, 4, genes=2000), np.random.default_rng(0)
    excited = ((adata.obs["label"] == "type0") & (np.arange(1200) % 2 == 0)).to_numpy()
    counts = adata.X.toarray()
    counts[np.ix_(excited, np.arange(0, 2000, 10))] += rng.poisson(
        counts[excited, ::10].mean(axis=0), (excited.sum(), 200)
    )
    adata.X, adata.obs["state"] = counts, adata.obs["label"].astype(str) + excited.astype(str)
    return adata


def test_clusters_are_types_and_states_lie_below_them(with_states, tmp_path):
    result = cellsift.run(with_states, "auto", output=tmp_path, set={"annotate.resamples": 2})
    assert ari(with_states.obs["label"], result) > 0.98
    assert ari(with_states.obs["state"], result.cells["state"].factorize()[0]) > 0.95
    assert list(result.clusters["states"]) == [2, 1, 1, 1]
    assert (result.clusters["strength"] > 0).all()
    assert (result.clusters["stability"] > 0.95).all()
    assert result.cells["score"].median() > 0.99
    assert cellsift.load(tmp_path).cells.equals(result.cells)

    edits = {"run": result.run["id"], "edits": [{"drop": result.clusters["leaf"][3]}]}
    curated = cellsift.curate(result, edits, data=with_states, report=False).cells.dropna(
        subset="leaf"
    )
    assert curated["leaf"].equals(result.cells["leaf"][curated.index])


@pytest.mark.parametrize(("genes", "types"), [(DONORS_GENES, 2), (MARKERS, 4)])
def test_genes_that_are_on_and_off_make_types_unless_they_follow_donors(genes, types):
    adata, rng = simulated(600, 2), np.random.default_rng(0)
    is_on = (np.arange(600) % 2)[:, None] == np.arange(len(genes)) % 2
    counts = np.hstack([rng.poisson(6 * is_on), adata.X.toarray()]).astype(np.float32)
    named = anndata.AnnData(counts, adata.obs, pd.DataFrame(index=[*genes, *adata.var_names]))
    result = run(named)
    assert len(result.clusters) == types
    assert homogeneity_score(is_on[:, 0], result.cells["state"]) > 0.95


@pytest.mark.parametrize("form", ["tpm", "log"])
def test_other_scales(adata, form):
    tpm = adata.X.toarray() / np.asarray(adata.X.sum(axis=1)) * 1e6
    adata.X = tpm if form == "tpm" else np.log1p(tpm / 100)
    assert ari(adata.obs["label"], run(adata)) > 0.9


def test_a_cut_has_no_notice_and_a_splits_notice_names_its_node(with_states):
    result = run(with_states)
    assert result.cut(level="broad").notices == result.notices
    edits = {"run": result.run["id"], "edits": [{"split": [0], "set": {"tree.intercept": -20}}]}
    curated = cellsift.curate(result, edits, data=with_states, report=False)
    assert len(curated.clusters) == 5
    (notice,) = set(curated.notices) - set(result.notices)
    assert notice.endswith(f"(at {result.clusters['leaf'][0]})")


@pytest.mark.parametrize("refine", [["marker_fitness"], ["marker_fitness", "subcluster"]])
def test_cells_that_a_refiner_leaves_out_of_the_tree_are_assigned(adata, refine):
    adata.obs["piece"] = adata.obs["label"].astype(str).where(np.arange(600) >= 20, "mixed")
    steps = {
        "normalize": "log_cp10k",
        "select": "excess_variance",
        "reduce": "pca",
        "cluster": {"use": "given", "column": "piece"},
        "refine": refine,
        "tree": "on_off",
        "assign": "discriminant",
    }
    result = run(adata, {"steps": steps})
    assert result.cells["leaf"].notna().all()
    assert ari(adata.obs["label"], result) == 1


def test_fifty_cells():
    adata = simulated(50, 2, genes=3000)
    assert ari(adata.obs["label"], run(adata)) == 1


@pytest.mark.parametrize("normalize", ["log_cp10k", "sctransform"])
def test_the_best_possible_split_of_one_population_is_seldom_called_real(normalize):
    """The split is made on the very data that test it, along their first component."""
    false = 0
    for seed in range(20):
        counts = matrix_of(simulated(200, 1, rng=seed).X)
        expression = counts.transformed(stage("normalize", normalize)(counts=counts))
        selected = expression.take(
            genes=stage("select", "excess_variance", genes=300)(expression=expression)
        )
        halves = stage("reduce", "pca", rank=2)(selected=selected).coordinates[:, 0] > 0
        try:
            stage("refine", "real_splits")(
                selected=selected, clusters=Clusters(halves.astype(np.intp))
            )
            false += 1
        except OnePopulation:
            continue
    assert false <= 1


def test_the_split_test_works_in_arbol(adata):
    result = run(adata, "arbol", set={"refine": "real_splits"})
    assert ari(adata.obs["label"], result) > 0.95
    assert result.clusters["split_p"].notna().all()


def test_confidence_singles_out_mislabelled_cells(adata):
    labels = adata.obs["label"].cat.codes.to_numpy(np.intp)
    labels[:20] = (labels[:20] + 1) % 4
    scored = stage("refine", "confidence")(
        expression=logged(matrix_of(adata.X)), clusters=Clusters(labels)
    )
    assert f1_score(np.arange(600) < 20, scored.low_score) > 0.9


def test_a_cell_line_is_one_cluster_and_a_rare_line_is_found():
    assert len(run(labelled("negctrl_293t")).clusters) == 1
    adata = labelled("jurkat_293t_rare")
    rare = adata.obs["label"] == pd.Series(adata.obs["label"]).value_counts().index[-1]
    assert f1_score(rare, run(adata).cells["cluster"] == 1) >= 0.9


def test_blood_has_its_types_and_cd4_cells_part_at_state():
    adata = labelled("pbmc3k")
    cells, labels = run(adata, set={"embed": "none"}).cells, adata.obs["label"].to_numpy()
    for kind in ["B", "NK", "CD8 T", "CD14+ Mono", "FCGR3A+ Mono", "DC", "Platelet"]:
        best = cells["cluster"][labels == kind].mode()[0]
        assert f1_score(labels == kind, cells["cluster"] == best) >= 0.7, kind
    states = pd.crosstab(cells["state"].to_numpy(), labels).idxmax()
    assert states["Naive CD4 T"] != states["Memory CD4 T"]


@pytest.mark.parametrize("guest", ["B", "NK"])
def test_twelve_cells_among_t_cells(guest):
    adata = labelled("pbmc3k")
    labels = adata.obs["label"]
    hosts = np.flatnonzero(labels.isin(["Naive CD4 T", "Memory CD4 T"]))
    adata = adata[[*np.flatnonzero(labels == guest)[:12], *hosts]].copy()
    found = run(adata).cells["cluster"].to_numpy(int)
    assert f1_score(np.arange(len(found)) < 12, found == np.bincount(found[:12]).argmax()) >= 0.7


@pytest.mark.parametrize("seed", range(4))
def test_a_few_cells_of_one_line_are_one_cluster(seed):
    adata = labelled("negctrl_293t")
    few = adata[np.random.default_rng(seed).permutation(adata.n_obs)[:60]].copy()
    assert len(run(few).clusters) == 1


def test_a_few_platelets_do_not_make_the_other_types_seem_close():
    adata = labelled("pbmc3k")
    adata = adata[adata.obs.groupby("label", observed=True).head(120).index].copy()
    assert ari(adata.obs["label"], run(adata)) > 0.7


def test_a_few_odd_cells_do_not_break_up_a_cell_line():
    adata = labelled("mixology_3cl_2platforms")
    assert ari(adata.obs["label"], run(adata, batch_key="batch")) > 0.9


def test_a_gradient_of_mixtures_is_not_one_cluster():
    assert len(run(labelled("mixology_rnamix")).clusters) > 1


def test_noise_is_one_leaf():
    result = run(simulated(500, 1))
    assert result.cells["leaf"].nunique() == 1
    assert any("one population" in notice for notice in result.notices)


def test_repeated_cells_change_nothing(adata):
    twice = run(anndata.concat([adata, adata], index_unique="-"))
    assert list(twice.cells["cluster"]) == list(run(adata).cells["cluster"]) * 2
    assert any("very same values" in notice for notice in twice.notices)


def test_cells_beyond_the_sample_are_placed(adata):
    result = run(adata, set={"sample.size": 200})
    assert ari(adata.obs["label"], result) > 0.98
    assert result.cells["state"].notna().all()


def test_a_batch_key_integrates_unless_told_not_to():
    adata = labelled("kang_ifnb")
    on, off = (
        ari(adata.obs["label"], run(adata, batch_key="batch", set=settings))
        for settings in ({}, {"integrate": "none"})
    )
    assert off < 0.62 < on

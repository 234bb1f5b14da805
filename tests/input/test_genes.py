"""Genes are told from other features, and are joined on what they are."""

import numpy as np
import pandas as pd
import pytest
import scipy.io

import cellsift
import input_files as files
from cellsift.core.genes import _OF_MICE, _facts
from cellsift.io.features import _kind_of
from cellsift.io.reading import read_cells
from cellsift.results.reopen import cells_of
from input_files import frame
from support import QUICK, labelled


def read_two(folder, first, second):
    return read_cells([files.triplet(folder / "A", first), files.h5ad(folder / "B.h5ad", second)])


def test_a_marker_that_only_one_sample_detected_is_kept(data, here):
    first, second = data.split(2)
    cells = read_two(here, first, second.with_features(["HBB"], np.full(60, 9000)))
    assert list(frame(cells)["HBB"]) == [0] * 60 + [9000] * 60


def test_a_gene_that_a_whole_reference_lacks_is_not_a_zero(data, here):
    first, second = data.split(2)
    reference = first.with_features([f"LINC0{n}" for n in range(1000, 1100)], 0)
    cells = read_two(here, reference, second.with_features(["HBB"], np.full(60, 9)))
    assert "HBB" not in frame(cells)
    assert "1 genes are left out, since A did not measure them" in cells.notices[0]


def test_a_panel_limits_the_genes(data, here):
    first, second = data.split(2)
    cells = read_two(here, first, second.with_counts(second.counts.iloc[:, :100]))
    pd.testing.assert_frame_equal(frame(cells), data.counts.iloc[:, :100], check_dtype=False)


def test_old_symbols_ids_and_repeats_meet(data, here):
    first, second = data.split(2)
    expected = read_two(here, first, second).counts.dense()
    for names in ["SEPT7", *data.genes[1:]], [f"{each}.4" for each in data.gene_ids]:
        np.testing.assert_array_equal(
            read_two(here, first, second.named(genes=names)).counts.dense(), expected
        )
    twice = [data.genes[1], *data.genes[1:]]
    files.cellranger_h5(here / "a.h5", first.named(genes=twice), id=data.gene_ids)
    reverse = second.named(genes=twice).counts.iloc[:, ::-1]
    files.cellranger_h5(here / "b.h5", second.with_counts(reverse), id=data.gene_ids[::-1])
    np.testing.assert_array_equal(read_cells(["a.h5", "b.h5"]).counts.dense(), expected)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ([str(n) for n in range(500)], "only numbered"),
        ([f"si:ch{n}x" for n in range(500)], "few or no genes in common"),
    ],
)
def test_genes_that_cannot_be_matched_are_refused(data, here, names, message):
    first, second = data.split(2)
    with pytest.raises(cellsift.InputError, match=message):
        read_two(here, first, second.named(genes=names))


@pytest.mark.parametrize(
    "name",
    [
        "N_unmapped",
        "X__no_feature",
        "ERCC.00002",
        "CD3_TotalSeqB",
        "Hashtag_2",
        "chr1:100-900",
        "percent.mt",
        "Age",
    ],
)
def test_other_features_are_known_by_name(data, name):
    cells = read_cells(data.with_features([name], np.full(120, 4)).adata())
    assert list(cells.counts.genes.names) == data.genes
    assert name in cells.notices[0]


def test_genes_with_odd_names_are_genes(data):
    odd = [
        "ERCC1",
        "PC",
        "tdTomato",
        "eGFP",
        "age-1",
        "l(2)gl",
        "Su(H)",
        "MARCH1",
        "CITED2",
        "sex-1",
        "pcs-1",
    ]
    assert read_cells(data.with_features(odd, 1).adata()).counts.n_genes == 500 + len(odd)


@pytest.mark.parametrize("prefix", ["", "GRCh38_"])
def test_no_human_or_mouse_symbol_is_set_aside(prefix):
    symbols = [
        prefix + fact.symbol
        for facts in map(_facts, ["human", "mouse"])
        for fact in set(facts.values())
    ]
    assert [name for name in [*symbols, "adt-1", "age.1"] if _kind_of(name, None)] == []


@pytest.mark.parametrize("species", ["human", "mouse"])
def test_a_long_list_in_capitals_keeps_its_species(species):
    coding = sorted({fact.symbol for fact in _facts(species).values() if fact.type == "coding"})
    assert cellsift.identify([symbol.upper() for symbol in coding[::40]]).species == species
    panel = [symbol.upper() for symbol in coding if not _OF_MICE.search(symbol.upper())][::40]
    assert cellsift.identify(panel).species == species


def test_types_do_not_depend_on_having_ids():
    var = labelled("pbmc3k").var
    ids = next(list(column) for _, column in var.items() if str(column.iloc[0]).startswith("ENS"))
    names = list(var.index)
    assert list(cellsift.identify(names).types) == list(cellsift.identify(names, ids).types)


def test_one_genome_of_a_version_3_folder(data, here):
    genomes = ["GRCh38_"] * 300 + ["mm10___"] * 200
    rows = zip(genomes, data.gene_ids, data.genes, strict=True)
    files.triplet(here, data, features=[f"{p}{a}\t{p}{b}\tGene Expression" for p, a, b in rows])
    assert "GRCh38, mm10 are read side by side" in read_cells(here).notices[0]
    genes = read_cells(here, reader={"genome": "GRCh38"}).counts.genes
    assert list(genes.symbols) == data.genes[:300]
    with pytest.raises(cellsift.InputError, match="no genome 'hg19'"):
        read_cells(here, reader={"genome": "hg19"})


@pytest.mark.parametrize("kind", ["array", "unsigned-integer"])
def test_other_kinds_of_matrix_market(data, here, kind):
    path = files.triplet(here, data)
    path.unlink()
    values = data.values.T if kind == "array" else data.adata().X.T.astype(np.uint32)
    scipy.io.mmwrite(here / "matrix.mtx", values)
    assert kind in (here / "matrix.mtx").read_text()[:60]
    pd.testing.assert_frame_equal(frame(read_cells(here)), data.counts, check_dtype=False)


def test_a_square_matrix_asks_which_way_round_it_is(data, here):
    square = data.with_counts(data.counts.iloc[:, :120])
    files.matrix_market(here / "matrix.mtx", square.values)
    files.write(here / "cells.txt", square.cells)
    files.write(here / "genes.txt", square.genes)
    with pytest.raises(cellsift.InputError, match=r"square.*read\.orientation"):
        read_cells(here)
    cells = read_cells(here, reader={"orientation": "cells_by_genes"})
    pd.testing.assert_frame_equal(frame(cells), square.counts, check_dtype=False)


def test_any_species_joins_on_ids_that_stand_as_names(data, here):
    first, second = data.split(2)
    ids, names = [f"ENSDARG{n:011}" for n in range(500)], [f"si:ch{n}x" for n in range(500)]
    files.h5ad(here / "a.h5ad", first.named(genes=ids))
    files.cellranger_h5(here / "b.h5", second.named(genes=names), id=ids)
    for paths in ["a.h5ad", "b.h5"], ["b.h5", "a.h5ad"]:
        found, expected = frame(read_cells(paths)), data.named(genes=names).counts
        pd.testing.assert_frame_equal(found, expected, check_dtype=False, check_like=True)


def test_a_little_utf_8_is_not_taken_for_windows_text(data, here):
    named = data.named(genes=["粹窥钢蹬粹窥钢", *data.genes[1:]])
    assert (
        list(frame(read_cells(files.write(here / "a.csv", named.by_gene().to_csv()))))
        == named.genes
    )


def test_a_spare_line_below_a_list_never_shifts_its_names(data, here):
    files.parse(here, data)
    with (here / "all_genes.csv").open("a") as genes:
        genes.write("Total,500,\n")
    with pytest.raises(cellsift.InputError, match="lists 502 features"):
        read_cells(here)


def test_loom_escapes_are_undone(data, here):
    files.loom(here / "a.loom", data, place=["Malmö & Lund"] * 120)
    assert set(read_cells("a.loom").metadata["place"]) == {"Malmö & Lund"}


def test_rows_of_words_and_columns_about_genes(data, here):
    table = data.by_gene().assign(Length=1500, Total=data.counts.sum()).astype(object)
    table = pd.concat([pd.DataFrame({"type": ["B", "T"] * 60 + ["", ""]}, table.columns).T, table])
    cells = read_cells(files.write(here / "a.csv", table.to_csv()))
    pd.testing.assert_frame_equal(frame(cells), data.counts, check_dtype=False)
    assert list(cells.metadata["type"]) == ["B", "T"] * 60
    assert "not cells: Length, Total" in cells.notices[0]


def test_a_cell_with_several_measures_gives_its_counts(data, here):
    for cell, counts in data.counts[:10].iterrows():
        table = pd.DataFrame({"length": 900, "TPM": counts * 1.7, "expected_count": counts})
        files.write(here / f"{cell}.genes.tsv", table.to_csv(sep="\t", index_label="gene_id"))
    np.testing.assert_array_equal(read_cells(here).counts.dense(), data.counts[:10].sort_index())


def test_a_run_that_kept_other_features_finds_its_input_again(data, here):
    both = data.with_features(["ERCC-00002"], np.full(120, 4))
    path = files.h5ad(here / "a.h5ad", both)
    result = cellsift.run(read_cells(path, genes=both.genes), QUICK)
    assert list(cells_of(result).counts.genes.names) == both.genes


@pytest.mark.parametrize(
    "ids",
    [
        lambda part, _: ["NA" if gene < "B" else part.ids[gene] for gene in part.genes],
        lambda part, _: [f"GENE{n:06}" for n in range(500)],
        lambda part, _: [f"ENSG{n:011}" for n in range(500)],
        lambda part, name: part.gene_ids if name == "A" else range(100_000, 100_500),
    ],
    ids=["missing", "long numbers", "made up", "two databases"],
)
def test_ids_that_are_not_identities_never_join_genes(data, here, ids):
    for name, part, step in zip("AB", data.split(2), (1, -1), strict=True):
        part = part.with_counts(part.counts.iloc[:, ::step])
        rows = zip(ids(part, name), part.genes, strict=True)
        files.triplet(here / name, part, features=[f"{a}\t{b}" for a, b in rows])
    pd.testing.assert_frame_equal(frame(read_cells(here)), data.counts, check_dtype=False)


def test_another_species_with_the_same_symbols_is_refused(data, here):
    first, second = data.split(2)
    files.cellranger_h5(here / "human.h5", first)
    files.cellranger_h5(here / "macaque.h5", second, id=[f"ENSMMUG{n:011}" for n in range(500)])
    with pytest.raises(cellsift.InputError, match="mixed species"):
        read_cells(here)


@pytest.mark.parametrize(("genes", "cells"), [("rows", "cols"), ("colnames", "rownames")])
def test_lists_are_told_apart_by_what_they_hold(data, here, genes, cells):
    files.matrix_market(here / "a.mtx", data.values.T if genes == "rows" else data.values)
    files.write(here / f"a_{genes}.txt", data.genes)
    files.write(here / f"a_{cells}.txt", data.cells)
    pd.testing.assert_frame_equal(frame(read_cells(here)), data.counts, check_dtype=False)


def test_a_transposed_anndata_is_refused(data):
    with pytest.raises(cellsift.InputError, match="Transpose it"):
        read_cells(data.adata().T)


@pytest.mark.parametrize("pattern", ["cell {n}", "Donor 7 {barcode}", "a,{n}"])
def test_separators_in_the_names_of_cells_stay(data, here, pattern):
    names = [pattern.format(n=n, barcode=barcode) for n, barcode in enumerate(data.cells)]
    files.triplet(here, data.named(names))
    assert list(read_cells(here).metadata.index) == names


@pytest.mark.parametrize(
    ("barcoded", "columns"),
    [(True, ["exons", "rank"]), (False, ["start_position", "gc_content", "entrezgene_id"])],
)
def test_numbers_about_genes_are_not_cells(data, here, barcoded, columns):
    data = data if barcoded else data.named([f"well{n}" for n in range(120)])
    table = data.by_gene().assign(**dict.fromkeys(columns, range(7, 507)))
    cells = read_cells(files.write(here / "a.csv", table.to_csv()))
    pd.testing.assert_frame_equal(frame(cells), data.counts, check_dtype=False)


def test_a_long_table_keeps_what_it_says_about_cells(data, here):
    rows = data.counts.rename_axis(index="cell", columns="gene").stack().rename("count")
    rows = rows[rows > 0].reset_index()
    rows["sample"] = np.where(rows["cell"].isin(data.cells[:60]), "A", "B")
    rows["gene_id"] = rows["gene"].map(data.ids)
    metadata = read_cells(files.write(here / "a.csv", rows.to_csv())).metadata
    assert metadata.to_dict("list") == {"sample": ["A"] * 60 + ["B"] * 60}


def test_unknown_genes_meet_however_r_rewrote_them(data, here):
    first, second = data.split(2)
    names = [*data.genes[3:], "RP11-34P13.3", "Metazoa_SRP", "si:ch73-1"]
    rewritten = [*data.genes[3:], "RP11.34P13.3", "Metazoa-SRP", "si.ch73.1"]
    cells = read_two(here, first.named(genes=names), second.named(genes=rewritten))
    pd.testing.assert_frame_equal(frame(cells), data.named(genes=names).counts, check_dtype=False)


def test_words_that_every_cell_has_are_annotations(data):
    words = ["diameter", "total mRNA mol", "Embryo", "n_molecules"]
    both = data.with_features(words, 3).with_features(["luciferase"], np.arange(120) % 2)
    cells = read_cells(both.adata())
    assert list(cells.metadata) == words
    assert list(cells.counts.genes.names) == [*data.genes, "luciferase"]


def test_a_family_that_one_input_removed_is_not_zero_there(data, here):
    first, second = data.split(2)
    mitochondrial = [
        f"MT-{name}"
        for name in ["ND1", "ND2", "ND3", "ND4", "ND5", "CO1", "CO2", "CO3", "ATP6", "CYB"]
    ]
    cells = read_two(here, first, second.with_features([*mitochondrial, "HBB"], 20))
    assert list(cells.counts.genes.names) == [*data.genes, "HBB"]
    assert "10 genes are left out, since A did not measure them" in cells.notices[0]


def test_cells_with_odd_names_stay_cells(data, here):
    for names in [f"PCT_{n}" for n in range(120)], [*data.cells[2:], "a", "b"]:
        path = files.write(here / "a.csv", data.named(names).by_gene().to_csv())
        assert list(read_cells(path).metadata.index) == names
    fish = data.named([f"P{n}" for n in range(120)], [f"si:ch{n}x" for n in range(500)])
    files.triplet(here / "fish", fish)
    assert list(read_cells("fish").metadata.index) == fish.cells

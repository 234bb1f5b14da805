"""The main paths through the report, the app and the cohort page, in headless Chromium."""

import shlex
from io import BytesIO
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect
from scipy import ndimage

import cellsift
from cohorts import analysed
from pages import SCRIPT, button, map_colours, map_pixels, saved, serving, visiting
from support import simulated, write_triplet

NAME = '=B "naive", <b>[1]</b>'
NAME_OF_FIRST = "([each]) => each?.ariaLabel || each?.title || each?.textContent || ''"


def read_tsv(content):
    return pd.read_csv(BytesIO(content), sep="\t")


def show_gene(page, name):
    page.get_by_role("combobox", name="Gene").fill(name)
    page.keyboard.press("Enter")


def cluster_row(page, cluster):
    return page.locator(".row", has=page.locator(f".markers b:text-is('{cluster}')"))


def on_screen(page, mask):
    """The places on the screen of the map's pixels."""
    box = page.locator("canvas").bounding_box()
    rows, columns = np.array(np.nonzero(mask)) * box["width"] / mask.shape[1]
    return box["x"] + columns, box["y"] + rows


def tab_to(page, name):
    """Press Tab until the focus is on the control of this name. A trap would end the test."""
    for _ in range(120):
        page.keyboard.press("Tab")
        if page.locator(":focus").evaluate_all(NAME_OF_FIRST).startswith(name):
            return
    pytest.fail(f"Tab never reaches {name}")


def press(page, name):
    tab_to(page, name)
    page.keyboard.press("Enter")


@pytest.fixture
def report(browser, blood):
    with visiting(browser, (blood / "report.html").as_uri()) as page:
        yield page


def test_the_map_takes_any_gene_column_or_cut(report, blood):
    result = cellsift.load(blood)
    clusters = cellsift.pl.palette(len(result.clusters))
    assert map_colours(report, "Clusters") == set(clusters)

    inside = ndimage.binary_erosion(
        map_pixels(report, "Clusters") == int(clusters[1][1:], 16), iterations=3
    )
    x, y = on_screen(report, inside)
    report.mouse.click(x[len(x) // 2], y[len(x) // 2])
    expect(report.locator(".panel h2")).to_have_text(result.clusters["name"][1])
    assert map_colours(report, "Clusters") & set(clusters) == {clusters[1]}
    report.keyboard.press("Escape")

    # Not markers; an old symbol's new one; and an id.
    for typed, shown in {"cd4": "CD4", "BMAL1": "ARNTL", "ENSG00000170458.9": "CD14"}.items():
        show_gene(report, typed)
        assert len(map_colours(report, shown)) > 3
    for typed, refusal in {
        "CD999": "no gene called CD999",
        "OR4F5": "No cell detects OR4F5",
    }.items():
        show_gene(report, typed)
        expect(report.get_by_role("alert")).to_contain_text(refusal)
        assert map_colours(report, "Clusters") == set(clusters)

    report.get_by_label("Colour").select_option(label="sample")
    assert map_colours(report, "sample") == set(cellsift.pl.palette(3))
    assert report.locator(".entry").all_inner_texts() == ["../x", SCRIPT, "=1+1"]
    report.get_by_label("Colour").select_option(label=SCRIPT)
    assert len(map_colours(report, SCRIPT)) > 50
    report.get_by_label("Split").select_option(label="sample")
    expect(report.locator(".plot text")).to_have_text(["../x", SCRIPT, "=1+1"])

    def sizes():
        return sorted(map(int, report.locator(".row .count").all_inner_texts()))

    button(report, "States").click()
    assert sizes() == sorted(result.cells["state"].value_counts())
    report.get_by_role("slider").press("ArrowRight")
    finer = result.cut(clusters=result.cells["state"].nunique() + 1)
    assert sizes() == sorted(finer.clusters["cells"])


def test_figures_and_tables_are_saved_and_printed(report, blood):
    result = cellsift.load(blood)
    name, content = saved(report, "Save map as SVG")
    assert name == "map.svg"
    assert set(result.clusters["name"]) <= set(ElementTree.fromstring(content).itertext())
    assert Image.open(BytesIO(saved(report, "Save map as PNG")[1])).width > 1500

    button(report, "Markers").click()
    report.get_by_label("Genes to plot").fill("CD3D, actb")  # one from the sums, one from the cells
    report.keyboard.press("Enter")
    expect(report.locator(".drawing .link")).to_have_text(["CD3D", "ACTB"])
    plotted = read_tsv(saved(report, "Save the plot's values as TSV")[1])
    values = cellsift.expression(result, ["CD3D", "ACTB"])
    for row in plotted.itertuples():
        own = values[row.gene][result.cluster_codes == int(row.group.split()[0])]
        assert (row.share, row.mean_log2) == pytest.approx(((own > 0).mean(), own.mean()), abs=0.03)

    button(report, "Quality").click()
    counts = read_tsv(saved(report, "Save the counts as TSV")[1])
    assert list(counts.columns) == ["group", "../x", SCRIPT, cellsift.protected("=1+1")]
    assert counts.iloc[:, 1:].sum().tolist() == [300] * 3
    drawn = ElementTree.fromstring(saved(report, "Save Samples by group as SVG")[1])
    assert SCRIPT in set(drawn.itertext())

    titles = report.evaluate("""() => {
        dispatchEvent(new Event("beforeprint"));
        return [...document.querySelectorAll("main figure:has(svg) h3")].map((each) => each.textContent);
    }""")
    assert titles == ["Tree", "Dot plot", "Quality by group", "Samples by group"]


def test_from_cell_ranger_folders_to_a_corrected_run(browser, tmp_path, cli):
    adata = simulated(400, 4)
    write_triplet(adata[:200], tmp_path / "control")
    write_triplet(adata[200:], tmp_path / "treated")
    with serving(tmp_path) as address, visiting(browser, address) as page:
        button(page, "Add data…").click()
        page.get_by_label("Choose control").check()
        page.get_by_label("Choose treated").check()
        button(page, "Choose").click()
        expect(page.get_by_text("Samples: control (200), treated (200)")).to_be_visible()
        page.get_by_label("Batch column").select_option("sample")
        page.get_by_text("Steps and parameters").click()
        page.locator('[data-key="step embed"]').click()
        page.locator('[data-key="embed.epochs"]').fill("3")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("embed.epochs")
        expect(button(page, "Run")).to_be_disabled()
        page.locator('[data-key="embed.epochs"]').fill("60")
        page.keyboard.press("Enter")
        expect(page.locator(".card pre").last).to_contain_text("embed.epochs=60")
        command = shlex.split(page.locator(".card pre").last.inner_text())

        button(page, "Run").click()
        button(page, "Cancel").click()
        button(page, "Back to the form").click()
        assert not (tmp_path / "cellsift-run/run.json").exists()
        button(page, "Run").click()
        expect(page.locator("h1")).to_have_text("4 clusters in 400 cells", timeout=240_000)
        first = cellsift.load(tmp_path / "cellsift-run")

        colour = int(cellsift.pl.color(0)[1:], 16)
        x, y = on_screen(page, map_pixels(page, "Clusters") == colour)
        left, right, top, bottom = x.min() - 2, x.max() + 2, y.min() - 2, y.max() + 2
        button(page, "Lasso").click()
        page.mouse.move(left, top)
        page.mouse.down()
        for corner in ((left, top + 1), (right, top), (right, bottom), (left, bottom)):
            page.mouse.move(*corner)
        page.mouse.up()
        button(page, "Set as A").click()
        shown = read_tsv(saved(page, "Save Lasso versus All other cells as TSV")[1])
        tested = cellsift.differential(first, 0)
        assert shown["gene"].tolist() == tested["gene"].tolist()
        np.testing.assert_allclose(shown["log2fc"], tested["log2fc"], rtol=1e-4)

        cluster_row(page, 1).click()
        page.get_by_text("Conditions within the selection").click()
        button(page, "Compare conditions").click()
        expect(page.locator(".panel")).to_contain_text("Each condition is one sample")

        button(page, "Details").click()
        cluster_row(page, 0).click()
        cluster_row(page, 1).locator(".tick").click()
        button(page, "Merge").click()
        expect(page.locator("h1")).to_have_text("3 clusters in 400 cells")
        button(page, "Rename").click()
        page.get_by_label("Name", exact=True).fill(NAME)
        page.keyboard.press("Enter")
        expect(page.locator(".panel h2")).to_have_text(NAME)
        button(page, "Split").click()
        expect(page.locator("h1")).to_have_text("4 clusters in 400 cells")
        button(page, "Undo").click()
        expect(page.locator("h1")).to_have_text("3 clusters in 400 cells")
        cluster_row(page, 2).click()
        button(page, "Drop").click()
        expect(button(page, "Save 3 edits")).to_be_visible()
        page.reload()
        button(page, "Save 3 edits").click()
        page.keyboard.press("Enter")
        expect(page.locator(".titles p")).to_contain_text("cellsift-run-curated")
        expect(cluster_row(page, 0)).to_contain_text(NAME)

    curated = tmp_path / "cellsift-run-curated"
    sizes = first.clusters["cells"]
    assert cellsift.load(curated).clusters["cells"].tolist() == [sizes[0] + sizes[1], sizes[2]]
    cli(*command[1:-1], tmp_path / "again", "--no-report")
    cli("curate", tmp_path / "again", curated / "edits.yaml", "-o", tmp_path / "replayed")
    assert (tmp_path / "replayed/cells.tsv").read_bytes() == (curated / "cells.tsv").read_bytes()


def test_by_keyboard_alone(browser, blood):
    result = cellsift.load(blood)
    with serving(blood.parent) as address, visiting(browser, address) as page:
        page.wait_for_selector(".card")
        press(page, "Open a run")
        page.wait_for_selector(".picker li")
        tab_to(page, "Choose run")
        page.keyboard.press("Space")
        tab_to(page, "Cancel")
        press(page, "Choose")

        page.wait_for_selector(".row")
        tab_to(page, "Gene")
        page.keyboard.type("ms4a")
        page.wait_for_selector("#suggestions li")
        page.keyboard.press("ArrowDown")
        page.keyboard.press("Enter")
        assert len(map_colours(page, "MS4A1")) > 10

        press(page, "Tree")
        press(page, "“")
        expect(page.locator(".panel")).to_contain_text("The chance that they are distinct types")
        page.keyboard.press("Home")
        page.keyboard.press("Enter")
        first = page.locator(".row .name").first.inner_text()
        expect(page.locator(".panel h2")).to_have_text(first)

        tab_to(page, "Find a cluster")
        page.keyboard.press("Tab")
        page.keyboard.press("ArrowDown")
        page.keyboard.press("Space")
        press(page, "Merge")
        expect(button(page, "Save 1 edit")).to_be_visible()
        page.keyboard.press("Control+z")
        expect(button(page, "Save")).to_be_disabled()

        tab_to(page, "Find a cluster")
        press(page, first)
        press(page, "Rename")
        page.keyboard.type("Mine")
        page.keyboard.press("Enter")
        expect(page.locator("dialog")).to_have_count(0)
        expect(button(page, "Rename")).to_be_focused()
        press(page, "Save 1 edit")
        page.keyboard.press("Enter")
        expect(page.locator(".titles p")).to_contain_text("run-curated")
    renamed = cellsift.load(blood.with_name("run-curated"))
    assert (
        renamed.clusters["name"].tolist() == result.clusters["name"].replace(first, "Mine").tolist()
    )
    np.testing.assert_array_equal(renamed.layout, result.layout)


def test_the_trees_of_a_recursion(browser, tmp_path):
    settings = {"tiers.max_depth": 2, "refine": "none", "cluster": "kmeans", "cluster.clusters": 2}
    settings |= {"embed.nodes": True, "embed.epochs": 20}
    result = cellsift.run(simulated(600, 4), "arbol", set=settings, output=tmp_path)
    with visiting(browser, (tmp_path / "report.html").as_uri()) as page:
        button(page, "Tree").click()
        nodes = page.locator("svg [role=button]")
        expect(nodes).to_have_count(len(result.nodes))
        nodes.first.press("Enter")
        expect(page.locator(".panel")).to_contain_text("tier 2 is the deepest")
        nodes.nth(1).press("Enter")
        expect(page.locator('[aria-label="Principal components"] rect')).to_have_count(50)
        expect(page.locator(".panel")).to_contain_text("are the two sides of one split")
        button(page, "Its own map").click()
        expect(page.locator(".plot text")).to_have_count(2)
        assert len(map_colours(page, "Clusters")) == 2
        button(page, "Tree").first.click()
        button(page, "Taxonomy").click()
        expect(nodes).to_have_count(len(result.taxonomy_nodes))


def test_one_population_has_a_report(browser, tmp_path):
    assert len(cellsift.run(simulated(10, 1), "arbol", output=tmp_path).clusters) == 1
    with visiting(browser, (tmp_path / "report.html").as_uri()) as page:
        assert map_colours(page, "Clusters") == set(cellsift.pl.palette(1))
        page.locator(".row").click()
        for tab in ("Tree", "Markers", "Quality", "Methods"):
            button(page, tab).click()
            expect(page.locator(f'main [aria-label="{tab}"]').first).to_be_visible()


def test_the_cohort_page_has_whole_tables_with_findings_first(browser, tmp_path):
    analysis = analysed({"composition": {"fdr": 0.3}, "pca": "composition_pca"}, output=tmp_path)
    tests = analysis["composition"].tables["tests"]
    assert 0 < tests["significant"].sum() < len(tests)
    with visiting(browser, (tmp_path / "report.html").as_uri()) as page:
        table = page.locator("#composition .table").first
        expect(table.locator("tr.marked")).to_have_count(int(tests["significant"].sum()))
        expect(table).to_contain_text("positive is higher in group b")
        shown = read_tsv(saved(page, "Save composition/tests as TSV")[1])
        assert shown["significant"].tolist() == sorted(tests["significant"], reverse=True)
        button(table, "log2fc").click()
        shown = read_tsv(saved(page, "Save composition/tests as TSV")[1])
        np.testing.assert_allclose(shown["log2fc"], tests["log2fc"].sort_values(), rtol=1e-5)
        drawn = saved(page, "Save pca component as SVG")[1].decode()
        assert all(sample in drawn for sample in analysis["pca"].tables["scores"]["sample"])
        assert Image.open(BytesIO(saved(page, "Save pca component as PNG")[1])).width > 2000

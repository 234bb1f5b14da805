// The genes that differ between any two sets of cells, by `cellsift de`.

import { volcanoPlot } from "cellsift/charts/small-plots.js";
import { post } from "cellsift/data/server.js";
import { source } from "cellsift/data/source.js";
import { unpackJson } from "cellsift/data/unpack.js";
import { h } from "cellsift/lib/dom.js";
import { counted, percent, rounded, whole } from "cellsift/lib/format.js";
import { awaited, computed, signal } from "cellsift/lib/signals.js";
import { button, failure, hint, notice, swatch, waiting } from "cellsift/parts/controls.js";
import { figure } from "cellsift/parts/figure.js";
import { table } from "cellsift/parts/table.js";
import { geneLink } from "cellsift/run/genes.js";
import { cellCodes, clearSelection, colourBy, run, selectedCells, selection, showGene, sidePanel } from "cellsift/run/state.js";

export const SIDE_COLOURS = ["#d55e00", "#0072b2"];
const [IN_A, IN_B] = [1, 2];

// Each is null, or a `title` and a mask of `cells`. Without a B, A is compared with the rest.
const sides = [signal(null), signal(null)];

export const sideTitles = () => [sides[0].value?.title, sides[1].value?.title ?? "All other cells"];

// For each cell, a bit for each side that it is on.
export const sideCodes = computed(() => {
  const [a, b] = sides.map((side) => side.value?.cells);
  const inB = (cell) => (b ? b[cell] : !a?.[cell]);
  return new Uint8Array(run.value.leafOfCell.map((leaf, cell) => leaf && (a?.[cell] ? IN_A : 0) | (inB(cell) ? IN_B : 0)));
});

const outcome = awaited(async () => {
  if (!sides[0].value) return null;
  const { columns, rows, notices } = await post("run/compare", { sides: asBase64(sideCodes.value) });
  const values = await unpackJson(rows);
  const genes = values.map((row) => Object.fromEntries(columns.map((name, index) => [name, row[index]])));
  return { genes, notices };
});

const canCompare = () => source.isServed && !run.value.lack;

const sideOf = (groups) => groups && { title: groups.map((group) => group.name).join(" + "), cells: cellCodes(groups) };

function showSides() {
  sidePanel.value = "Compare";
  colourBy.value = { kind: "sides" };
  clearSelection();
}

export function compareButton(label, a, b) {
  function compare() {
    [sides[0].value, sides[1].value] = [sideOf(a), sideOf(b)];
    showSides();
  }
  return canCompare() && button(label, compare);
}

function takeSelection(side) {
  const { title, groups, cells } = selection.value;
  sides[side].value = cells ? { title, cells } : sideOf(groups);
  showSides();
}

export const sideButtons = () => canCompare() && ["A", "B"].map((letter, side) => button(`Set as ${letter}`, () => takeSelection(side)));

export function comparePanel() {
  if (!source.isServed) return [h("p", "Comparing groups needs the whole matrix. Open the run's folder:"), h("pre", "cellsift view RUN_DIR")];
  if (run.value.lack) return notice(run.value.lack);
  return [h(".slots", slot(0, "A"), slot(1, "B")), results];
}

function slot(side, letter) {
  const size = () => sideCodes.value.reduce((count, code) => count + ((code >> side) & 1), 0);
  const attributes = { look: "quiet", "data-key": `side ${letter}`, "aria-label": `Use the selection as ${letter}` };
  return h(".slot",
    h("b", swatch(SIDE_COLOURS[side]), letter),
    h("", () => [h("span", sideTitles()[side] ?? "Not chosen"), sides[0].value && hint(counted(size(), "cell"))]),
    button("Use selection", () => takeSelection(side), { ...attributes, disabled: () => !selectedCells.value }),
    button("×", () => (sides[side].value = null), { look: "quiet", "aria-label": `Clear ${letter}`, disabled: () => !sides[side].value }),
  );
}

function results() {
  if (!sides[0].value) return hint("Select clusters, draw a lasso on the map, or click an entry of its key. Then use that as A or B.");
  if (outcome.pending) return waiting("Testing every gene…");
  if (outcome.error) return failure(outcome.error);
  const { genes, notices } = outcome.value;
  const higher = (sign) => genes.filter((gene) => gene.significant && Math.sign(gene.log2fc) === sign).length;
  const name = sideTitles().join(" versus ");
  const columns = [
    { name: "gene", title: "Gene", show: geneLink },
    { name: "log2fc", title: "log2 FC", meaning: "A over B", show: (value) => value.toFixed(1) },
    { name: "share_group", title: "In A", show: percent },
    { name: "share_versus", title: "In B", show: percent },
    { name: "p", hidden: true },
    { name: "p_adjusted", title: "Adj. p", show: (p) => (p < 1e-99 ? "<1e-99" : rounded(p)) },
    { name: "significant", hidden: true },
  ];
  return [
    h("p", { role: "status" }, h("b", counted(higher(1), "gene")), " higher in A, and ", h("b", whole(higher(-1))), " in B."),
    figure("Volcano plot", volcanoPlot(genes, SIDE_COLOURS, showGene), { name }),
    table({ title: "Genes", name, columns, rows: genes.map((gene) => columns.map((column) => gene[column.name])) }),
    hint(["Rank-sum test. A gene counts if it differs 1.5-fold, with a Bonferroni p of 0.05 or less.", ...notices].join(" ")),
  ];
}

function asBase64(bytes) {
  return btoa(new TextDecoder("latin1").decode(bytes));
}

// Every group's markers, or genes of the user's choice, as a dot plot, a heat map and a table.

import { dotPlot } from "cellsift/charts/dot-plot.js";
import { h } from "cellsift/lib/dom.js";
import { saveTable } from "cellsift/lib/files.js";
import { clamp } from "cellsift/lib/numbers.js";
import { awaited, signal } from "cellsift/lib/signals.js";
import { button, choiceButtons, failure, hint, notice, waiting } from "cellsift/parts/controls.js";
import { figure } from "cellsift/parts/figure.js";
import { table } from "cellsift/parts/table.js";
import { expressionIn } from "cellsift/run/genes.js";
import { markerColumns } from "cellsift/run/marker-details.js";
import { asRows, cut, idOf, showGene } from "cellsift/run/state.js";

const USUAL_GENES = 34;
const SPARE_MARKERS = 3;
const MOST_GENES = 150;

const typed = signal("");
const form = signal("Dot plot");

const expression = awaited(async () => {
  const { groups } = cut.value;
  const names = typed.value.match(/[^\s,;]+/g) ?? bestMarkers(groups);
  return {
    groups,
    isCutShort: names.length > MOST_GENES,
    ...(await expressionIn(groups, names.slice(0, MOST_GENES))),
  };
});

// For each group, the best that no earlier group has taken.
function bestMarkers(groups) {
  const each = clamp(Math.floor(USUAL_GENES / groups.length), 1, 8);
  const taken = new Set();
  for (const { markers } of groups) {
    const free = markers.slice(0, each + SPARE_MARKERS).filter(({ gene }) => !taken.has(gene));
    for (const { gene } of free.slice(0, each)) taken.add(gene);
  }
  return [...taken];
}

export const prepareMarkers = () => expression.value;

export function markersTab() {
  const onchange = (event) => (typed.value = event.target.value);
  const box = {
    type: "search",
    placeholder: "Your own genes, such as CD3E MS4A1 LYZ, and Enter",
    "aria-label": "Genes to plot",
  };
  return [
    h(
      ".toolbar.on-screen",
      choiceButtons("Form", ["Dot plot", "Heat map"], form),
      h("input.wide", { ...box, value: () => typed.value, onchange, onsearch: onchange }),
    ),
    plot,
    markerTable,
  ];
}

function plot() {
  if (expression.error) return failure(expression.error);
  if (!expression.value) return waiting("Reading the genes…");
  const { groups, genes, missing, isCutShort } = expression.value;
  const lacking =
    missing.length > 0 && notice(`Not found, or not available here: ${missing.join(", ")}.`);
  if (!genes.length)
    return lacking || hint("These groups have no markers. Type genes of your own above.");
  const rows = asRows(groups);
  const values = () =>
    genes.flatMap(({ name, fractions, means }) =>
      rows.map((row, n) => [row.label, name, fractions[n], means[n]]),
    );
  const save = () =>
    saveTable("expression by group", ["group", "gene", "share", "mean_log2"], values());
  return [
    lacking,
    figure(
      form.value,
      dotPlot({ rows, genes }, { asHeatMap: form.value === "Heat map", onGene: showGene }),
      {
        caption: `Click a gene to see it on the map.${isCutShort ? ` Only the first ${MOST_GENES} are drawn.` : ""}`,
        tools: button("TSV", save, {
          look: "quiet.on-screen",
          "aria-label": "Save the plot's values as TSV",
        }),
      },
    ),
  ];
}

function markerTable() {
  const { groups } = cut.value;
  const columns = markerColumns(groups.flatMap((group) => group.markers));
  const rowsOf = (group) =>
    group.markers.map((marker) => [
      idOf(group),
      group.name,
      ...columns.map(({ name }) => marker[name]),
    ]);
  const isTested = groups.every((group) => group.markersAreTested || !group.markers.length);
  return (
    columns.length > 0 &&
    table({
      title: "Markers",
      caption: `Each group against all other cells, best first.${isTested ? "" : " Genes without a fold change were not tested: they are only detected more often."}`,
      columns: [{ name: "id", title: "Id" }, { name: "name", title: "Group" }, ...columns],
      rows: groups.flatMap(rowsOf),
    })
  );
}

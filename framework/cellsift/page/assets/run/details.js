// The side panel's account of whatever is selected.

import { source } from "cellsift/data/source.js";
import { h } from "cellsift/lib/dom.js";
import { counted, percent, whole } from "cellsift/lib/format.js";
import { sum } from "cellsift/lib/numbers.js";
import { button, hint, notice, swatch } from "cellsift/parts/controls.js";
import { table } from "cellsift/parts/table.js";
import { compareButton, sideButtons } from "cellsift/compare/sides.js";
import { canEdit, edit } from "cellsift/run/editing.js";
import { groupDetails } from "cellsift/run/group-details.js";
import { splitDetails } from "cellsift/run/split-details.js";
import { cut, cutCodes, run, selection } from "cellsift/run/state.js";

export function details() {
  const { groups, cells, title } = selection.value;
  if (cells) return cellDetails(title, cells);
  if (groups.length === 1) return groupDetails(groups[0]);
  return groups.length ? severalGroups(groups) : introduction();
}

function introduction() {
  const { notices, lack, editing } = run.value;
  const tips = [
    ["Click a cluster", "for its name and why, its markers and its quality."],
    ["Tick two", "to see what sets them apart."],
    ["Move the slider", "from broad types to fine states."],
    ["Type a gene", "under any of its names."],
  ];
  return [
    [...new Set([lack, editing?.obstacle])].filter(Boolean).map(notice),
    notices.length > 0 &&
      h("section", h("h3", counted(notices.length, "notice")), notices.map(notice)),
    h(
      "section",
      h("h3", "Where to start"),
      h(
        "ul.tips",
        tips.map(([action, gain]) => h("li", h("b", action), " ", gain)),
      ),
    ),
    !source.isServed && limitsOfAReport(),
  ];
}

function limitsOfAReport() {
  const { input, leftOut, detectedGenes = input.genes } = run.value;
  const held = source.geneCount === detectedGenes ? "all" : `${whole(source.geneCount)} of the`;
  return h(
    "section",
    h("h3", "What this page holds"),
    h(
      "p",
      `It has ${held} ${whole(detectedGenes)} detected genes, and the metadata that the run used.`,
    ),
    leftOut.length > 0 && h("p", `It had no room for: ${leftOut.join(", ")}.`),
    h(
      "p",
      "For any other gene or column, to compare groups, and to rename, merge, split or drop clusters, open the run's folder:",
    ),
    h("pre", "cellsift view RUN_DIR"),
  );
}

function severalGroups(groups) {
  const isPair = groups.length === 2;
  return [
    h(
      "header",
      h("h2", counted(groups.length, "group")),
      hint(counted(sum(groups.map((group) => group.cells)), "cell")),
    ),
    h(
      "ul.members",
      groups.map((group) => h("li", swatch(group.colour), group.name)),
    ),
    h(
      ".actions.on-screen",
      isPair ? compareButton("Compare them", ...groups) : sideButtons(),
      canEdit() && [
        button("Merge", () => edit("merge", groups)),
        button("Drop", () => edit("drop", groups)),
      ],
    ),
    isPair && splitDetails("Where they part in the tree", groups[0].joinWith(groups[1])),
  ];
}

function cellDetails(title, cells) {
  const counts = new Uint32Array(cut.value.groups.length + 1);
  cutCodes.value.forEach((code, cell) => (counts[code] += cells[cell]));
  const total = sum(counts);
  const rows = cut.value.groups.map((group, index) => [
    group.name,
    counts[index + 1],
    counts[index + 1] / total,
  ]);
  const columns = [
    { name: "name", title: "Cluster" },
    { name: "cells", title: "Cells" },
    { name: "share", title: "Share", show: percent },
  ];
  const isSample = !source.isServed && cells.length < run.value.root.cells;
  return [
    h("header", h("h2", title), hint(counted(total, "cell"), isSample && " of those drawn")),
    h(".actions.on-screen", sideButtons()),
    table({
      title: "Their clusters",
      columns,
      rows: rows.filter((row) => row[1]).sort((a, b) => b[1] - a[1]),
      filters: false,
    }),
  ];
}

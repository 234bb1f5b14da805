// The screen of a run: the cut and its clusters on the left, a tab in the middle, details on the right.

import { comparePanel } from "cellsift/compare/panel.js";
import { source } from "cellsift/data/source.js";
import { h } from "cellsift/lib/dom.js";
import { counted } from "cellsift/lib/format.js";
import { printing } from "cellsift/lib/printing.js";
import { signal } from "cellsift/lib/signals.js";
import { mapTab } from "cellsift/map/map-tab.js";
import { banner, choiceButtons } from "cellsift/parts/controls.js";
import { clusterList } from "cellsift/run/cluster-list.js";
import { cutControl } from "cellsift/run/cut-control.js";
import { details } from "cellsift/run/details.js";
import { editControls, editStatus } from "cellsift/run/editing.js";
import { markersTab } from "cellsift/run/markers-tab.js";
import { methodsTab } from "cellsift/run/methods-tab.js";
import { keepReadyToPrint } from "cellsift/run/printable.js";
import { qualityTab } from "cellsift/run/quality-tab.js";
import { clearSelection, run, showRun, sidePanel, tab } from "cellsift/run/state.js";
import { treeTab } from "cellsift/run/tree-tab.js";

const TABS = { Tree: treeTab, Markers: markersTab, Quality: qualityTab, Methods: methodsTab };
const WITH_SIDE_PANEL = ["Map", "Tree"];
const DERIVED = { curation: "curated", cut: "cut again", mapped_onto: "mapped" };
const PRINTED_WIDTH = 700;
const MARGINS = 64;

export async function explorer() {
  await showRun(await source.part("overview"));
  if (!run.value.hasMap) tab.value = "Tree";
  document.title = `${run.value.name ?? run.value.recipe} · cellsift`;
  addEventListener("keydown", (event) => {
    if (event.key === "Escape" && !event.target.closest("dialog, input")) clearSelection();
  });
  keepReadyToPrint();
  return h(
    ".screen",
    banner(
      title,
      subtitle,
      choiceButtons("Views", ["Map", ...Object.keys(TABS)], tab, "tabs"),
      source.isServed && editControls(),
    ),
    h(
      ".explorer",
      h("nav.clusters", { "aria-label": "Clusters" }, cutControl(), clusterList()),
      views(),
      side(),
    ),
    editStatus,
  );
}

function title() {
  const { clusters, root } = run.value;
  return `${counted(clusters.length, "cluster")} in ${counted(root.cells, "cell")}`;
}

function subtitle() {
  const { name, recipe, derived, input, id, finished } = run.value;
  return [name, recipe, DERIVED[derived], input.species, `run ${id}`, finished]
    .filter(Boolean)
    .join(" · ");
}

// The map is only hidden, so that it keeps its zoom. The others are drawn when they are shown.
function views() {
  const width = signal(PRINTED_WIDTH);
  const room = () => (printing.value ? PRINTED_WIDTH : width.value);
  const isShown = (name) => tab.value === name || printing.value;
  const page = (name) =>
    isShown(name) && h("section.page", { "aria-label": name }, TABS[name](room));
  const map = h(
    "section.map-tab",
    { "aria-label": "Map", hidden: () => !isShown("Map") },
    mapTab(),
  );
  const pages = Object.keys(TABS).map((name) => () => page(name));
  const main = h("main", map, pages);
  new ResizeObserver(() => (width.value = main.clientWidth - MARGINS)).observe(main);
  return main;
}

function side() {
  return h(
    "aside.side",
    { hidden: () => !WITH_SIDE_PANEL.includes(tab.value) },
    choiceButtons("Side panel", ["Details", "Compare"], sidePanel, "tabs"),
    () => h(".panel", sidePanel.value === "Details" ? details() : comparePanel()),
  );
}

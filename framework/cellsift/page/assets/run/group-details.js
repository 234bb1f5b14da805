// All that the page says of one group.

import { stackedBar } from "cellsift/charts/by-group.js";
import { drawing, key, moved } from "cellsift/charts/drawing.js";
import { h } from "cellsift/lib/dom.js";
import { counted, percent, rounded } from "cellsift/lib/format.js";
import { awaited } from "cellsift/lib/signals.js";
import { button, hint, notice, swatch } from "cellsift/parts/controls.js";
import { figure } from "cellsift/parts/figure.js";
import { table } from "cellsift/parts/table.js";
import { compareButton } from "cellsift/compare/sides.js";
import { editButtons } from "cellsift/run/editing.js";
import { markerDots, markerTable } from "cellsift/run/marker-details.js";
import { whyTheName } from "cellsift/run/name-details.js";
import { qualityOf, sampleCounts, sampleParts } from "cellsift/run/quality-tab.js";
import { splitDetails } from "cellsift/run/split-details.js";
import { cut, idOf, isAbove, mappedGroup, run, tab } from "cellsift/run/state.js";

const WIDTH = 320;
const SAMPLES_NAMED = 8;

export function groupDetails(group) {
  const { root, samples } = run.value;
  const isAboveTheCut = isAbove(cut.value.groups, group);
  const size = `${counted(group.cells, "cell")} · ${percent(group.cells / root.cells)}`;
  return [
    h(
      "header",
      h("h2", swatch(group.colour), group.name),
      hint([idOf(group) && `Cluster ${idOf(group)}`, size].filter(Boolean).join(" · ")),
    ),
    h(
      ".actions.on-screen",
      editButtons(group),
      group !== root && compareButton("Compare", group),
      ownMapButton(group),
    ),
    group.caution && notice(`Caution: ${group.caution}.`),
    isAboveTheCut && splitDetails("Why it is split", group),
    whyTheName(group),
    !isAboveTheCut && group.parent && splitDetails("Why it stands apart", group.parent, group),
    group.markers.length > 0 && [markerTable(group), markerDots(group)],
    quality(group),
    samples && sampleMix(group),
  ];
}

function ownMapButton(group) {
  const tier = group.node?.split(".").length - 1;
  function show() {
    mappedGroup.value = { group, tier };
    tab.value = "Map";
  }
  const hasOne = isAbove(run.value.clusters, group) && run.value.mappedTiers.includes(tier);
  return hasOne && button("Its own map", show);
}

function quality(group) {
  const measures = awaited(() => qualityOf([group], [run.value.root]));
  const columns = [
    { name: "measure", title: "Median" },
    { name: "in_it", title: "In it", show: rounded },
    { name: "all", title: "All cells", show: rounded },
  ];
  const medians = ({ name, quantiles }) => [name, ...quantiles.map((box) => box[2])];
  return () =>
    measures.value?.length > 0 &&
    table({
      title: "Quality",
      name: `quality of ${group.name}`,
      columns,
      rows: measures.value.map(medians),
    });
}

function sampleMix(group) {
  const [counts, parts] = [sampleCounts(group), sampleParts()];
  const largest = [...counts.keys()]
    .filter((sample) => counts[sample])
    .sort((a, b) => counts[b] - counts[a]);
  const entry = (sample) => ({
    ...parts[sample],
    label: `${parts[sample].label} ${percent(counts[sample] / group.cells)}`,
  });
  const legend = key(largest.slice(0, SAMPLES_NAMED).map(entry), WIDTH);
  const bar = drawing(
    "Samples",
    WIDTH,
    20 + legend.height,
    stackedBar(counts, parts, WIDTH, 14),
    moved(0, 20, legend.shapes),
  );
  const title = run.value.samples.hasOthers
    ? "Samples"
    : `In ${largest.length} of ${counted(parts.length, "sample")}`;
  return figure(title, bar, { name: `samples of ${group.name}` });
}

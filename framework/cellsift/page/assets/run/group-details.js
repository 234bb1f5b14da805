// All that the page says of one group.

import { stackedBar } from "cellsift/charts/by-group.js";
import { dotPlot } from "cellsift/charts/dot-plot.js";
import { drawing, key, moved } from "cellsift/charts/drawing.js";
import { h } from "cellsift/lib/dom.js";
import { counted, percent, rounded } from "cellsift/lib/format.js";
import { highest, sum } from "cellsift/lib/numbers.js";
import { awaited } from "cellsift/lib/signals.js";
import { button, hint, notice, swatch } from "cellsift/parts/controls.js";
import { figure } from "cellsift/parts/figure.js";
import { table } from "cellsift/parts/table.js";
import { compareButton } from "cellsift/compare/sides.js";
import { editButtons } from "cellsift/run/editing.js";
import { expressionIn, geneLink, geneLinks } from "cellsift/run/genes.js";
import { qualityOf, sampleCounts, sampleParts } from "cellsift/run/quality-tab.js";
import { splitDetails } from "cellsift/run/split-details.js";
import { asRows, cut, idOf, mappedGroup, run, showGene, tab } from "cellsift/run/state.js";

const WIDTH = 320;
const DOT_GENES = 9;
const DOT_RIVALS = 7;
const SAMPLES_NAMED = 8;

export function groupDetails(group) {
  const { root, samples } = run.value;
  const isAboveTheCut = !cut.value.groups.some((member) => member.holds(group));
  const size = `${counted(group.cells, "cell")} · ${percent(group.cells / root.cells)}`;
  return [
    h("header", h("h2", swatch(group.colour), group.name), hint([idOf(group) && `Cluster ${idOf(group)}`, size].filter(Boolean).join(" · "))),
    h(".actions.on-screen", editButtons(group), group !== root && compareButton("Compare", group), ownMapButton(group)),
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
  const isAboveClusters = !run.value.cuts.find((each) => each.own).groups.some((cluster) => cluster.holds(group));
  return isAboveClusters && run.value.mappedTiers.includes(tier) && button("Its own map", show);
}

function whyTheName(group) {
  const lines = [
    group.nameIsGiven && "This name was given by hand.",
    !group.isNamed && group.partOf && `The run gave it no name. It is part of ${group.partOf}.`,
    ...prediction(group.type),
    ...group.facts,
  ].filter(Boolean);
  return lines.length > 0 && h("section", h("h3", "Its name, and why"), lines.map((line) => h("p", line)));
}

function prediction({ cell_type, cell_type_id, type_confidence, type_genes, type_against, type_second }) {
  if (!cell_type) return [];
  if (cell_type === "unknown") {
    return [`No known type fits its markers well enough.${type_second ? ` The closest is ${type_second}.` : ""}`];
  }
  const notes = [cell_type_id, type_confidence && `confidence ${type_confidence.toFixed(2)}`].filter(Boolean);
  const against = (sign) => type_against?.split(" ").filter((gene) => gene.endsWith(sign)).map((gene) => gene.slice(0, -1));
  const evidence = (label, genes) => genes?.length > 0 && [h("span.label", label), geneLinks(genes)];
  return [
    ["Predicted to be ", h("b", cell_type), notes.length > 0 && ` (${notes.join(", ")})`, ".", type_second && ` Next best: ${type_second}.`],
    evidence("For", type_genes?.split(" ")),
    evidence("Against, as lacking", against("-")),
    evidence("Against, as present", against("+")),
  ];
}

export const MARKER_COLUMNS = [
  { name: "gene", title: "Gene", show: geneLink },
  { name: "log2fc", title: "log2 FC", show: (value) => value.toFixed(1) },
  { name: "share_in", title: "In it", show: percent },
  { name: "share_out", title: "Elsewhere", show: percent },
  { name: "score", title: "Score", show: (value) => value.toFixed(2) },
];

// The score is shown only if nothing plainer is known.
export function markerColumns(markers) {
  const has = (name) => markers.some((marker) => name in marker);
  const known = MARKER_COLUMNS.filter(({ name }) => has(name));
  return known.map((column) => ({ ...column, hidden: column.name === "score" && has("share_in") }));
}

function markerTable({ name, markers, markersAreTested }) {
  const columns = markerColumns(markers);
  return table({
    title: "Markers",
    name: `markers of ${name}`,
    caption: !markersAreTested && "The run did not test this group. These genes are detected more often in it.",
    columns,
    rows: markers.map((marker) => columns.map((column) => marker[column.name])),
    firstRows: 8,
    filters: false,
  });
}

// Beside the groups of the cut that come closest to it in these genes.
function markerDots(group) {
  const rows = asRows([group, ...cut.value.groups.filter((other) => !other.holds(group) && !group.holds(other))]);
  const names = group.markers.slice(0, DOT_GENES).map((marker) => marker.gene);
  const expression = awaited(() => expressionIn(rows.map((row) => row.group), names));
  return () => {
    const genes = expression.value?.genes;
    if (!genes?.length) return null;
    const likeness = (row) => sum(genes.map(({ means }) => means[row] / highest(means) || 0));
    const rivals = [...rows.keys()].slice(1).sort((a, b) => likeness(b) - likeness(a));
    const kept = (values) => [0, ...rivals.slice(0, DOT_RIVALS)].map((row) => values[row]);
    const closest = genes.map(({ name, fractions, means }) => ({ name, fractions: kept(fractions), means: kept(means) }));
    const plot = dotPlot({ rows: kept(rows), genes: closest }, { longestName: 20, onGene: showGene });
    return figure("Beside its closest rivals", plot, { name: `dot plot of ${group.name}` });
  };
}

function quality(group) {
  const measures = awaited(() => qualityOf([group], [run.value.root]));
  const columns = [{ name: "measure", title: "Median" }, { name: "in_it", title: "In it", show: rounded }, { name: "all", title: "All cells", show: rounded }];
  const medians = ({ name, quantiles }) => [name, ...quantiles.map((box) => box[2])];
  return () => measures.value?.length > 0 && table({ title: "Quality", name: `quality of ${group.name}`, columns, rows: measures.value.map(medians) });
}

function sampleMix(group) {
  const [counts, parts] = [sampleCounts(group), sampleParts()];
  const largest = [...counts.keys()].filter((sample) => counts[sample]).sort((a, b) => counts[b] - counts[a]);
  const entry = (sample) => ({ ...parts[sample], label: `${parts[sample].label} ${percent(counts[sample] / group.cells)}` });
  const legend = key(largest.slice(0, SAMPLES_NAMED).map(entry), WIDTH);
  const bar = drawing("Samples", WIDTH, 20 + legend.height, stackedBar(counts, parts, WIDTH, 14), moved(0, 20, legend.shapes));
  return figure(`In ${largest.length} of ${counted(parts.length, "sample")}`, bar, { name: `samples of ${group.name}` });
}

// One group's markers, as a table and as a dot plot.

import { dotPlot } from "cellsift/charts/dot-plot.js";
import { percent } from "cellsift/lib/format.js";
import { highest, sum } from "cellsift/lib/numbers.js";
import { awaited } from "cellsift/lib/signals.js";
import { figure } from "cellsift/parts/figure.js";
import { table } from "cellsift/parts/table.js";
import { expressionIn, geneLink } from "cellsift/run/genes.js";
import { asRows, cut, showGene } from "cellsift/run/state.js";

const DOT_GENES = 9;
const DOT_RIVALS = 7;

const MARKER_COLUMNS = [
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

export function markerTable({ name, markers, markersAreTested }) {
  const columns = markerColumns(markers);
  return table({
    title: "Markers",
    name: `markers of ${name}`,
    caption:
      !markersAreTested &&
      "The run did not test this group. These genes are detected more often in it.",
    columns,
    rows: markers.map((marker) => columns.map((column) => marker[column.name])),
    firstRows: 8,
    filters: false,
  });
}

// Beside the groups of the cut that come closest to it in these genes.
export function markerDots(group) {
  const rows = asRows([
    group,
    ...cut.value.groups.filter((other) => !other.holds(group) && !group.holds(other)),
  ]);
  const names = group.markers.slice(0, DOT_GENES).map((marker) => marker.gene);
  const expression = awaited(() =>
    expressionIn(
      rows.map((row) => row.group),
      names,
    ),
  );
  return () => {
    const genes = expression.value?.genes;
    if (!genes?.length) return null;
    const likeness = (row) => sum(genes.map(({ means }) => means[row] / highest(means) || 0));
    const rivals = [...rows.keys()].slice(1).sort((a, b) => likeness(b) - likeness(a));
    const kept = (values) => [0, ...rivals.slice(0, DOT_RIVALS)].map((row) => values[row]);
    const closest = genes.map(({ name, fractions, means }) => ({
      name,
      fractions: kept(fractions),
      means: kept(means),
    }));
    const plot = dotPlot(
      { rows: kept(rows), genes: closest },
      { longestName: 20, onGene: showGene },
    );
    return figure("Beside its closest rivals", plot, { name: `dot plot of ${group.name}` });
  };
}

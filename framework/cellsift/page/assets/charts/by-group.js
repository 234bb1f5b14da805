// Charts with a row for each group.

import {
  drawing,
  INK,
  key,
  line,
  moved,
  ROW,
  rowNames,
  scale,
  text,
  tooltip,
  verticalGrid,
} from "cellsift/charts/drawing.js";
import { svg } from "cellsift/lib/dom.js";
import { counted, percent, rounded } from "cellsift/lib/format.js";
import { highest, sum } from "cellsift/lib/numbers.js";

const TITLE = 24;
const AXIS = 24;
const GAP = 28;

// Each of `measures` has a `name`, and for each row the five `quantiles` of a box and its whiskers.
export function boxPlots(rows, measures, width) {
  const names = rowNames(rows);
  const panel = Math.max((width - names.width) / measures.length, 130);
  const height = rows.length * ROW;

  function plot({ name, quantiles }, index) {
    const x = scale(0, highest(quantiles.flat()), 0, panel - GAP, 3);
    const box = ([low, first, median, third, high], row) =>
      median >= 0 &&
      moved(
        0,
        (row + 0.5) * ROW,
        tooltip(`${rows[row].label}: median ${rounded(median)}`),
        line(x(low), 0, x(high), 0, "#98a2b0"),
        svg("rect", {
          x: x(first),
          y: -5,
          width: x(third) - x(first),
          height: 10,
          rx: 2,
          fill: rows[row].colour,
        }),
        line(x(median), -6, x(median), 6, INK),
      );
    const title = text(0, -TITLE / 2, name, { "font-weight": "bold" });
    return moved(
      names.width + 6 + index * panel,
      TITLE,
      title,
      verticalGrid(x, 0, height),
      quantiles.map(box),
    );
  }

  return drawing(
    "Box plots",
    names.width + measures.length * panel,
    TITLE + height + AXIS,
    moved(0, TITLE, names.shapes),
    measures.map(plot),
  );
}

// `counts` has an entry for each of `parts`.
export function stackedBar(counts, parts, width, height) {
  const total = sum(counts);
  let filled = 0;
  return counts.map((count, index) => {
    const x = (width * filled) / total;
    filled += count;
    return (
      count > 0 &&
      svg(
        "rect",
        { x, width: (width * count) / total, height, fill: parts[index].colour },
        tooltip(`${parts[index].label}: ${counted(count, "cell")}, ${percent(count / total)}`),
      )
    );
  });
}

export function stackedBars(rows, countsByRow, parts, width) {
  const names = rowNames(rows);
  const length = Math.max(width - names.width - GAP, 240);
  const legend = key(parts, length);
  const height = rows.length * ROW;
  const bars = countsByRow.map((counts, row) =>
    moved(0, row * ROW + 3, stackedBar(counts, parts, length, ROW - 6)),
  );
  return drawing(
    "Stacked bars",
    names.width + length + GAP,
    legend.height + 6 + height + AXIS,
    moved(names.width + 6, 0, legend.shapes),
    moved(
      0,
      legend.height + 6,
      names.shapes,
      moved(names.width + 6, 0, verticalGrid(scale(0, 1, 0, length, 5), 0, height, percent), bars),
    ),
  );
}

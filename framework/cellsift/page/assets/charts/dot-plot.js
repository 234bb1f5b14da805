// Groups by genes, as dots or as a heat map. Each gene's colours run up to its highest mean.

import {
  drawing,
  line,
  moved,
  note,
  ROW,
  rowNames,
  text,
  textWidth,
  tooltip,
} from "cellsift/charts/drawing.js";
import { rampBar, rampColour } from "cellsift/charts/ramp.js";
import { svg } from "cellsift/lib/dom.js";
import { percent, rounded, shortened } from "cellsift/lib/format.js";
import { highest } from "cellsift/lib/numbers.js";

const COLUMN = 17;
const LARGEST_RADIUS = 8;
const KEY_WIDTH = 270;
const KEY_HEIGHT = 58;

const radius = (fraction) => LARGEST_RADIUS * Math.sqrt(fraction);
const backing = (width, height) => svg("rect", { width, height, fill: "white" });

// Each of `genes` has a `name`, and `fractions` and `means` with an entry for each of `rows`.
export function dotPlot({ rows, genes }, { asHeatMap = false, longestName, onGene }) {
  const names = rowNames(rows, longestName);
  const labels = genes.map((gene) => shortened(gene.name, 18));
  const top = highest([0, ...labels.map((label) => textWidth(label))]) + 10;
  const [width, height] = [genes.length * COLUMN, rows.length * ROW];

  function column(gene, index) {
    const most = highest(gene.means) || 1;
    const mark = ({ label }, row) => {
      const [fraction, mean] = [gene.fractions[row], gene.means[row]];
      const fill = rampColour(mean / most);
      const facts = tooltip(
        `${gene.name} in ${label}: ${percent(fraction)} of cells, mean ${rounded(mean)}`,
      );
      if (Number.isNaN(mean)) return null;
      if (asHeatMap)
        return svg(
          "rect",
          { x: -COLUMN / 2, y: row * ROW, width: COLUMN, height: ROW, fill },
          facts,
        );
      return (
        fraction > 0.005 &&
        svg("circle", { cy: (row + 0.5) * ROW, r: radius(fraction), fill }, facts)
      );
    };
    return moved((index + 0.5) * COLUMN, 0, rows.map(mark));
  }

  function heading(gene, index) {
    const look = {
      transform: "rotate(-90)",
      "font-style": "italic",
      class: "link",
      onclick: () => onGene(gene.name),
    };
    return moved(names.width + (index + 0.5) * COLUMN, top, text(6, 0, labels[index], look));
  }

  const guides = rows.map((_, row) =>
    line(0, (row + 0.5) * ROW, width, (row + 0.5) * ROW, "#f0f2f5"),
  );
  const fullWidth = Math.max(names.width + width + 4, KEY_WIDTH);
  return drawing(
    asHeatMap ? "Heat map" : "Dot plot",
    fullWidth,
    top + height + KEY_HEIGHT,
    moved(names.width, top, guides, genes.map(column)),
    svg(
      "g",
      { class: "stays-left" },
      backing(names.width, top + height),
      moved(0, top, names.shapes),
    ),
    svg("g", { class: "stays-top" }, backing(fullWidth, top), genes.map(heading)),
    svg("g", { class: "stays-left stays-top" }, backing(names.width, top)),
    moved(
      Math.min(names.width, fullWidth - KEY_WIDTH),
      top + height + 16,
      colourKey(),
      !asHeatMap && sizeKey(),
    ),
  );
}

function colourKey() {
  return [note(0, 0, "Mean expression"), rampBar(0, 11, "0", "highest")];
}

function sizeKey() {
  const example = (fraction, index) =>
    moved(
      index * 34 + 10,
      15,
      svg("circle", { r: radius(fraction), fill: "#98a2b0" }),
      note(0, 16, percent(fraction), "middle"),
    );
  return moved(130, 0, note(0, 0, "Cells that detect it"), [0.1, 0.25, 0.5, 1].map(example));
}

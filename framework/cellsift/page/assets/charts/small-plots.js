// The plots of the side panel, which have two numeric axes.

import {
  ACCENT,
  drawing,
  horizontalGrid,
  line,
  MUTED,
  note,
  scale,
  text,
  textWidth,
  tooltip,
  verticalGrid,
} from "cellsift/charts/drawing.js";
import { svg } from "cellsift/lib/dom.js";
import { rounded } from "cellsift/lib/format.js";
import { highest, lowest } from "cellsift/lib/numbers.js";

const WIDTH = 320;
const [LEFT, RIGHT, TOP] = [40, WIDTH - 10, 32];
const FAINT = "#c9cfd8";
const NAMED_GENES = 7;
const MOST_FAINT_GENES = 1500;

// `marks` draws, given the two scales.
function plot({ title, height = 170, xs, ys, xTitle, yTitle, xLabel }, marks) {
  const bottom = height - 38;
  const x = scale(lowest(xs), highest(xs), LEFT + 6, RIGHT - 6, 5);
  const y = scale(Math.min(lowest(ys), 0), highest(ys), bottom, TOP);
  return drawing(
    title,
    WIDTH,
    height,
    horizontalGrid(y, LEFT, RIGHT),
    verticalGrid(x, TOP, bottom, xLabel),
    note(0, 8, yTitle),
    note((LEFT + RIGHT) / 2, height - 9, xTitle, "middle"),
    marks(x, y),
  );
}

export function scanPlot({ resolution, resolutions, silhouettes: ys }) {
  const xs = resolutions.map(Math.log10);
  const xLabel = (tick) => rounded(Number((10 ** tick).toPrecision(2)));
  return plot(
    { title: "Resolution scan", xs, ys, xTitle: "Resolution", yTitle: "Mean silhouette", xLabel },
    (x, y) => [
      line(x(Math.log10(resolution)), y(0), x(Math.log10(resolution)), TOP, MUTED),
      svg("polyline", {
        points: xs.map((each, n) => `${x(each)},${y(ys[n])}`).join(" "),
        fill: "none",
        stroke: ACCENT,
      }),
      xs.map((each, n) => svg("circle", { cx: x(each), cy: y(ys[n]), r: 2, fill: ACCENT })),
    ],
  );
}

export function componentsPlot({ variances: ys, components = [] }) {
  const xs = ys.map((_, index) => index + 1);
  const width = Math.min((0.7 * (RIGHT - LEFT)) / ys.length, 10);
  return plot(
    { title: "Principal components", xs, ys, xTitle: "Component", yTitle: "Variance" },
    (x, y) =>
      ys.map((variance, index) => {
        const fill = components.includes(index + 1) ? ACCENT : FAINT;
        return svg("rect", {
          x: x(index + 1) - width / 2,
          y: y(variance),
          width,
          height: y(0) - y(variance),
          fill,
        });
      }),
  );
}

// `genes` come best first. `colours` are those of the side that is higher: A, then B.
export function volcanoPlot(genes, colours, onGene) {
  const height = (gene) => -Math.log10(Math.max(gene.p, 1e-300));
  const reach = highest(genes.map((gene) => Math.abs(gene.log2fc)));
  const axes = { xs: [-reach, reach], ys: genes.map(height), yTitle: "−log10 p" };
  const significant = genes.filter((gene) => gene.significant);
  const others = genes.filter((gene) => !gene.significant);
  const stride = Math.ceil(others.length / MOST_FAINT_GENES);
  const faint = others.filter((gene, index) => index % stride === 0 || gene.p_adjusted < 1);

  return plot(
    {
      title: "Volcano plot",
      height: 230,
      ...axes,
      xTitle: "← higher in B     log2 fold change     higher in A →",
    },
    (x, y) => {
      const dot = (gene, fill) =>
        svg("circle", { cx: x(gene.log2fc), cy: y(height(gene)), r: 2, fill }, tooltip(gene.gene));
      const taken = [];
      function label(gene) {
        const width = textWidth(gene.gene) * 0.85;
        const left = Math.min(Math.max(x(gene.log2fc) - width / 2, LEFT), WIDTH - width);
        const top = y(height(gene)) - 8;
        const collides = (other) =>
          Math.abs(other.top - top) < 11 && left < other.right && other.left < left + width;
        if (taken.some(collides)) return null;
        taken.push({ left, right: left + width + 3, top });
        return text(left, top, gene.gene, {
          "font-size": 10,
          "font-style": "italic",
          class: "link",
          onclick: () => onGene(gene.gene),
        });
      }
      return [
        faint.map((gene) => dot(gene, FAINT)),
        significant.map((gene) => dot(gene, colours[gene.log2fc > 0 ? 0 : 1])),
        [1, -1].map((sign) =>
          significant
            .filter((gene) => Math.sign(gene.log2fc) === sign)
            .slice(0, NAMED_GENES)
            .map(label),
        ),
      ];
    },
  );
}

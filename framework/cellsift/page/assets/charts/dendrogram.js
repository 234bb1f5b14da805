// A tree that grows from left to right. Its nodes take the mouse and the keyboard.

import {
  ACCENT,
  drawing,
  INK,
  line,
  moved,
  MUTED,
  note,
  text,
  textWidth,
  tooltip,
} from "cellsift/charts/drawing.js";
import { pressable, svg } from "cellsift/lib/dom.js";
import { shortened, whole } from "cellsift/lib/format.js";
import { clamp, highest } from "cellsift/lib/numbers.js";

// The weight of branches that are drawn dashed.
export const DASHED = 1;

const ROW = 26;
const MARGIN = 14;
const COUNT_WIDTH = 54;

// A node has a `key`, a `label`, `cells`, a `depth`, `children`, a `colour`, `isSelected` and `select`.
// An inner one may have a `remark`, and the `weight` of its branches.
export function dendrogram(root, width) {
  const nodes = inOrder(root);
  const tips = nodes.filter((node) => !node.children.length);
  const longest = width < 560 ? 24 : 40;
  const namesWidth =
    highest(tips.map((tip) => textWidth(shortened(tip.label, longest), "bold"))) + 14;
  const reach = clamp(width - namesWidth - COUNT_WIDTH - 2 * MARGIN, 120, 640);
  const deepest = highest(nodes.map((node) => node.depth)) || 1;
  const x = (node) => MARGIN + (reach * node.depth) / deepest;
  const rows = new Map(tips.map((tip, row) => [tip, MARGIN + row * ROW]));
  const y = (node) => rows.get(node) ?? (y(node.children[0]) + y(node.children.at(-1))) / 2;
  const fullWidth = 2 * MARGIN + reach + namesWidth + COUNT_WIDTH;
  const firstStop = nodes.find((node) => node.isSelected) ?? root;

  const branches = (node) =>
    node.children.map((child) =>
      svg("path", {
        d: `M${x(node)} ${y(node)}V${y(child)}H${x(child)}`,
        fill: "none",
        stroke: node.isSelected ? ACCENT : "#8590a0",
        "stroke-width": node.weight ?? 1.25,
        "stroke-dasharray": node.weight === DASHED ? "3 3" : null,
      }),
    );

  const tip = (node) => [
    line(0, 0, MARGIN + reach - x(node), 0),
    svg("circle", { r: 5.5, fill: node.colour }),
    moved(
      MARGIN + reach - x(node),
      0,
      text(12, 0, shortened(node.label, longest), {
        "font-weight": node.isSelected ? "bold" : null,
      }),
      note(namesWidth + COUNT_WIDTH, 0, whole(node.cells), "end"),
    ),
  ];

  const fork = (node) => [
    svg("circle", {
      r: 4.5,
      fill: node.isSelected ? ACCENT : "white",
      stroke: node.isSelected ? INK : MUTED,
      "stroke-width": 1.5,
    }),
  ];

  const mark = (node) =>
    svg(
      "g",
      {
        transform: `translate(${x(node)} ${y(node)})`,
        role: "button",
        tabindex: node === firstStop ? 0 : -1,
        "aria-label": node.remark ?? node.label,
        "aria-pressed": node.isSelected,
        "data-key": `node ${node.key}`,
        ...pressable(node.select),
      },
      tooltip(node.remark ?? node.label),
      svg("circle", { r: 10, fill: "none", class: "halo" }),
      (node.children.length ? fork : tip)(node),
    );

  return drawing(
    "Tree",
    fullWidth,
    2 * MARGIN + (tips.length - 1) * ROW,
    nodes.map(branches),
    nodes.map(mark),
  );
}

// From top to bottom, as they are drawn.
function inOrder(node) {
  const [first, ...others] = node.children;
  return first ? [...inOrder(first), node, ...others.flatMap(inOrder)] : [node];
}

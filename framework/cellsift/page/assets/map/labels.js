// The text on the map: the panels' titles, and each group's name where there is room for it.

import { RULE, text, textWidth } from "cellsift/charts/drawing.js";
import { svg } from "cellsift/lib/dom.js";
import { shortened } from "cellsift/lib/format.js";
import { clamp, quantiles } from "cellsift/lib/numbers.js";
import { idOf, isSelected } from "cellsift/run/state.js";

const CELLS_FOR_A_PLACE = 200;
const STRAYS = 4; // so few cells of a large group get no label
const LONGEST_NAME = 30;
const MOST_NAMES = 30;
const LINE = 15;
const BESIDE = [-LINE, LINE]; // for a label that would hide its cells or another label
const HALO = {
  stroke: "white",
  "stroke-width": 3.5,
  "stroke-opacity": 0.85,
  "stroke-linejoin": "round",
  "paint-order": "stroke",
};

export function mapLabels(view, groups, codes) {
  return view.panels.length > 1 ? view.panels.map(panelFrame) : groupNames(view, groups, codes);
}

function panelFrame({ title, left, top, width, height }) {
  return [
    svg("rect", {
      x: left + 2,
      y: top,
      width: width - 4,
      height: height - 2,
      rx: 6,
      fill: "none",
      stroke: RULE,
    }),
    text(left + 6, top - 10, shortened(title, Math.floor(width / 7.5)), { "font-weight": "bold" }),
  ];
}

// Selected and large groups choose first. One whose name does not fit shows its id.
function groupNames(view, groups, codes) {
  const members = groups.map(() => []);
  for (let cell = 0; cell < codes.length; cell++) {
    const own = members[codes[cell] - 1];
    if (own?.length < CELLS_FOR_A_PLACE && !Number.isNaN(view.x[cell])) own.push(cell);
  }
  const inSight = groups
    .map((group, index) => ({ group, cells: members[index] }))
    .filter(({ group, cells }) => cells.length > Math.min(group.cells / 200, STRAYS));
  inSight.sort(
    (a, b) => isSelected(b.group) - isSelected(a.group) || b.group.cells - a.group.cells,
  );
  const taken = [];
  return inSight.map(({ group, cells }) => {
    const place = centralCell(cells, view);
    const isNamed = inSight.length <= MOST_NAMES || isSelected(group);
    const wordings = [isNamed && shortened(group.name, LONGEST_NAME), idOf(group)].filter(Boolean);
    const shifts = place.spread < LINE / 2 ? BESIDE : [0, ...BESIDE];
    const boxes = wordings.flatMap((wording) =>
      shifts.map((shift) => boxOf(wording, place.x, place.y + shift, view)),
    );
    const box = boxes.find((each) => !taken.some((other) => overlap(each, other)));
    if (!box) return null;
    taken.push(box);
    return text(box.x, box.y, box.wording, {
      "text-anchor": "middle",
      "font-weight": "bold",
      ...HALO,
    });
  });
}

// The median of a group that lies in two islands may be empty space.
function centralCell(cells, { x, y }) {
  const [[middleX], [middleY]] = [x, y].map((axis) =>
    quantiles(
      cells.map((cell) => axis[cell]),
      [0.5],
    ),
  );
  const distance = (cell) => Math.hypot(x[cell] - middleX, y[cell] - middleY);
  const nearest = cells.reduce((best, cell) => (distance(cell) < distance(best) ? cell : best));
  const [spread] = quantiles(cells.map(distance), [0.5]);
  return { x: x[nearest], y: y[nearest], spread };
}

function boxOf(wording, x, y, { width, height }) {
  const reach = textWidth(wording, "bold") / 2 + 3;
  return { wording, reach, x: clamp(x, reach, width - reach), y: clamp(y, LINE, height - LINE) };
}

const overlap = (a, b) => Math.abs(a.x - b.x) < a.reach + b.reach && Math.abs(a.y - b.y) < LINE;

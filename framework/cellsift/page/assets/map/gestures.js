// The mouse and the keyboard on the map.

import { signal } from "cellsift/lib/signals.js";
import { colouring } from "cellsift/map/colouring.js";
import { pan, showAll, zoomBy } from "cellsift/map/scene.js";
import { clearSelection, cut, cutCodes, select, selectCells } from "cellsift/run/state.js";

const REACH = 10;
const LONGEST_CLICK = 4;
const KEY_STEP = 40;

// What dragging does: "Move" or "Lasso".
export const tool = signal("Move");

// The corners of the lasso that is being drawn.
export const lasso = signal([]);

// The `cell` under the pointer, and the pointer's `point`; or null.
export const hovered = signal(null);

// The handlers for the map's element. `view` gives the present projection.
export function gestures(view) {
  let drag = null;
  const pointOf = (event) => [event.offsetX, event.offsetY];

  return {
    onpointerdown(event) {
      if (event.button !== 0 || !view()) return;
      event.currentTarget.setPointerCapture(event.pointerId);
      drag = {
        last: pointOf(event),
        travelled: 0,
        isLasso: tool.value === "Lasso" || event.shiftKey,
      };
      hovered.value = null;
    },

    onpointermove(event) {
      const point = pointOf(event);
      if (!drag) {
        const cell = view() ? nearestCell(point, view()) : null;
        hovered.value = cell === null ? null : { cell, point };
        return;
      }
      const [across, down] = [point[0] - drag.last[0], point[1] - drag.last[1]];
      drag = { ...drag, last: point, travelled: drag.travelled + Math.hypot(across, down) };
      if (drag.isLasso) lasso.value = [...lasso.value, point];
      else if (drag.travelled > LONGEST_CLICK) pan(across, down, view());
    },

    onpointerup(event) {
      if (drag?.travelled <= LONGEST_CLICK)
        selectAt(pointOf(event), view(), event.ctrlKey || event.metaKey || event.shiftKey);
      else if (drag?.isLasso) selectWithin(lasso.value, view());
      drag = null;
      lasso.value = [];
    },

    onpointerleave: () => (hovered.value = null),
    ondblclick: showAll,

    onwheel(event) {
      event.preventDefault();
      if (view())
        zoomBy(Math.exp(-event.deltaY / (event.deltaMode ? 15 : 400)), view(), pointOf(event));
    },

    onkeydown(event) {
      const move = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] }[
        event.key
      ];
      const factor = { "+": 1.4, "=": 1.4, "-": 1 / 1.4, 0: 0 }[event.key];
      if (event.ctrlKey || event.metaKey || !view() || (!move && factor === undefined)) return;
      event.preventDefault();
      if (move) pan(move[0] * KEY_STEP, move[1] * KEY_STEP, view());
      else zoomBy(factor, view());
    },
  };
}

function nearestCell([across, down], { x, y }) {
  let [nearest, least] = [null, REACH ** 2];
  for (let cell = 0; cell < colouring.value.codes.length && cell < x.length; cell++) {
    const square = (x[cell] - across) ** 2 + (y[cell] - down) ** 2;
    if (square < least) [nearest, least] = [cell, square];
  }
  return nearest;
}

function selectAt(point, view, adding) {
  const cell = nearestCell(point, view);
  if (cell === null) clearSelection();
  else select(cut.value.groups[cutCodes.value[cell] - 1], adding);
}

// The lasso is filled on a canvas, so that each cell needs only one look-up.
function selectWithin(corners, { x, y, width, height }) {
  const context = new OffscreenCanvas(width, height).getContext("2d");
  context.fill(new Path2D(`M${corners.join("L")}Z`));
  const { data } = context.getImageData(0, 0, width, height);
  const opacity = (cell) => data[4 * (Math.floor(y[cell]) * width + Math.floor(x[cell])) + 3];
  selectCells("Lasso", (cell) => opacity(cell) > 127);
}

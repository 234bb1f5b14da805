// The map, with its controls above and its key below.

import { ACCENT, drawing, moved, text } from "cellsift/charts/drawing.js";
import { h, svg } from "cellsift/lib/dom.js";
import { svgText } from "cellsift/lib/files.js";
import { counted, rounded, whole } from "cellsift/lib/format.js";
import { computed, effect, signal } from "cellsift/lib/signals.js";
import { colouring, fetched } from "cellsift/map/colouring.js";
import { gestures, hovered, lasso, tool } from "cellsift/map/gestures.js";
import { drawnKey, mapKey } from "cellsift/map/key.js";
import { mapLabels } from "cellsift/map/labels.js";
import { paint } from "cellsift/map/paint.js";
import { camera, isZoomed, projected, scene, showAll } from "cellsift/map/scene.js";
import { toolbar } from "cellsift/map/toolbar.js";
import { button, choiceButtons, failure, hint, swatch, waiting } from "cellsift/parts/controls.js";
import { saveButtons } from "cellsift/parts/figure.js";
import {
  colourBy,
  cut,
  cutCodes,
  mappedGroup,
  run,
  selectedCells,
  selection,
} from "cellsift/run/state.js";

const SAVED_DENSITY = 3;
const INSTRUCTIONS = "Map of the cells. Arrows move it, plus and minus zoom, and 0 shows all.";

const size = signal(null);
const view = computed(
  () => scene.value && size.value && projected(scene.value, camera.value, ...size.value),
);

// A chosen cluster does not fade the others while a gene is shown: where else it is on matters too.
const standingOut = () =>
  colouring.value.range && !selection.value.cells ? null : selectedCells.value;

function labels() {
  const { groups, codes } = colouring.value;
  return groups
    ? mapLabels(view.value, groups, codes)
    : mapLabels(view.value, cut.value.groups, cutCodes.value);
}

export function mapTab() {
  if (!run.value.hasMap)
    return h(
      ".page",
      hint(
        "This run has no map, since no embed step ran. cellsift view draws one, given the run's input.",
      ),
    );
  return [
    toolbar(),
    h(
      ".stage",
      plot(),
      h(".messages", messages),
      h(
        ".tools.on-screen",
        choiceButtons("Dragging", ["Move", "Lasso"], tool),
        () => isZoomed() && button("Show all", showAll),
        () => mappedGroup.value && button("Back to all cells", () => (mappedGroup.value = null)),
      ),
      hoverCard,
    ),
    h(
      ".map-key",
      h(".entries", mapKey),
      h(
        ".caption",
        hint(caption),
        saveButtons("map", () => svgText(savedMap())),
      ),
    ),
  ];
}

function plot() {
  const canvas = h("canvas");
  const overlay = () =>
    view.value && drawing("Labels", view.value.width, view.value.height, labels());
  const outline = () =>
    svg(
      "svg",
      svg("polygon", { points: lasso.value.join(" "), fill: `${ACCENT}22`, stroke: ACCENT }),
    );
  const attributes = {
    tabindex: 0,
    role: "application",
    "aria-label": INSTRUCTIONS,
    "data-tool": () => tool.value,
  };
  const element = h(
    ".plot",
    { ...attributes, ...gestures(() => view.value) },
    canvas,
    overlay,
    outline,
  );
  new ResizeObserver(
    () => element.clientWidth && (size.value = [element.clientWidth, element.clientHeight]),
  ).observe(element);
  effect(() => {
    if (!view.value) return;
    paint(canvas, view.value, colouring.value, standingOut(), Math.max(devicePixelRatio, 2));
    canvas.setAttribute(
      "aria-label",
      `${colouring.value.title}, in ${cut.value.groups.length} groups`,
    );
  });
  return element;
}

function messages() {
  const error = scene.error ?? fetched.error;
  const { kind, name } = colourBy.value;
  if (error && !fetched.pending) return failure(error);
  if (!scene.value)
    return waiting(
      run.value.mapIsStored === false ? "This run has no map. Making one…" : "Drawing…",
    );
  return kind === "gene" && fetched.pending && waiting(`Reading ${name}…`);
}

function hoverCard() {
  if (!hovered.value) return null;
  const {
    cell,
    point: [x, y],
  } = hovered.value;
  const { title, isCut, numbers, labels: names, codes } = colouring.value;
  const group = cut.value.groups[cutCodes.value[cell] - 1];
  const value = numbers
    ? Number.isFinite(numbers[cell]) && rounded(numbers[cell])
    : names[codes[cell] - 1];
  const side =
    x > view.value.width / 2 ? `right: ${view.value.width - x + 12}px` : `left: ${x + 12}px`;
  return (
    group &&
    h(
      ".hover",
      { style: `${side}; top: ${y + 12}px` },
      h("b", swatch(group.colour), group.name),
      !isCut && hint(`${title}: ${value || "none"}`),
    )
  );
}

function caption() {
  const { root, leafOfCell } = run.value;
  const drawn = Math.min(colouring.value.codes.length, leafOfCell.length);
  if (mappedGroup.value) return `The own map of ${mappedGroup.value.group.name}.`;
  const cells =
    drawn < root.cells
      ? `A random ${whole(drawn)} of ${counted(root.cells, "cell")}`
      : counted(root.cells, "cell");
  return `${cells}. Scroll to zoom, and Shift-drag to lasso.`;
}

// The cells are one image, at three times the screen's size. All text stays text.
function savedMap() {
  const { width, height } = view.value;
  const { title } = colouring.value;
  const canvas = h("canvas");
  paint(canvas, view.value, colouring.value, standingOut(), SAVED_DENSITY);
  const legend = drawnKey(width - 24);
  return drawing(
    title,
    width,
    height + legend.height + 40,
    text(12, 14, title, { "font-weight": "bold", "font-size": 14 }),
    moved(0, 28, svg("image", { width, height, href: canvas.toDataURL() }), labels()),
    moved(12, height + 32, legend.shapes),
  );
}

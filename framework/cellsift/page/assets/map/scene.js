// Where each cell falls on the screen, given the layout, the panels and the zoom.

import { columnAt, layoutOf } from "cellsift/data/cells.js";
import { clamp, range } from "cellsift/lib/numbers.js";
import { awaited, signal } from "cellsift/lib/signals.js";
import { cellCodes, mappedGroup, run } from "cellsift/run/state.js";

export const MOST_PANELS = 48;

const TITLE_HEIGHT = 22;
const MARGIN = 0.06;
const WHOLE = { zoom: 1, x: 0, y: 0 };

// The point at the middle of each panel, where the layout's longer side runs from -0.5 to 0.5.
export const camera = signal(WHOLE);

// The column whose values each get a panel, or null.
export const splitBy = signal(null);

export const scene = awaited(async () => {
  const [own, column] = [mappedGroup.value, splitBy.value];
  const drawn = own ? cellCodes([own.group]) : run.value.leafOfCell;
  const [layout, panels] = await Promise.all([
    layoutOf(own?.tier ?? 0),
    column === null ? null : columnAt(column),
  ]);
  return { ...centred(layout, drawn), ...panelsOf(panels) };
});

function centred({ x, y }, drawn) {
  const [across, up] = [extent(x, drawn), extent(y, drawn)];
  const unit = Math.max(across.length, up.length) || 1;
  return {
    x: x.map((value, cell) => (drawn[cell] ? (value - across.middle) / unit : NaN)),
    y: y.map((value) => (up.middle - value) / unit),
    shape: [across.length / unit || 1, up.length / unit || 1],
  };
}

function extent(values, drawn) {
  let [low, high] = [Infinity, -Infinity];
  for (let cell = 0; cell < values.length; cell++) {
    if (drawn[cell] && values[cell] < low) low = values[cell];
    if (drawn[cell] && values[cell] > high) high = values[cell];
  }
  return { middle: (low + high) / 2, length: high - low };
}

function panelsOf(column) {
  if (!column) return { titles: [null], panelOf: null };
  const titles = [...column.categories, ...(column.codes.includes(0) ? ["(missing)"] : [])];
  return { titles, panelOf: column.codes.map((code) => (code || titles.length) - 1) };
}

// The grid in which the maps come out largest.
function arranged({ titles, shape }, width, height) {
  const heading = titles.length > 1 ? TITLE_HEIGHT : 0;
  const grids = range(titles.length).map((index) => {
    const columns = index + 1;
    const size = {
      width: width / columns,
      height: height / Math.ceil(titles.length / columns) - heading,
    };
    return {
      columns,
      size,
      unit: (1 - 2 * MARGIN) * Math.min(size.width / shape[0], size.height / shape[1]),
    };
  });
  const { columns, size, unit } = grids.reduce((best, grid) =>
    grid.unit > best.unit ? grid : best,
  );
  const corner = (index) => ({
    left: (index % columns) * size.width,
    top: Math.floor(index / columns) * (size.height + heading) + heading,
  });
  return { unit, panels: titles.map((title, index) => ({ title, ...size, ...corner(index) })) };
}

// Each cell's pixel, with NaN in `x` for one that is out of sight.
export function projected(shown, { zoom, ...middle }, width, height) {
  const { unit: wholeUnit, panels } = arranged(shown, width, height);
  const unit = wholeUnit * zoom;
  const [x, y] = [new Float32Array(shown.x.length), new Float32Array(shown.x.length)];
  for (let cell = 0; cell < x.length; cell++) {
    const panel = panels[shown.panelOf ? shown.panelOf[cell] : 0];
    const across = (shown.x[cell] - middle.x) * unit + panel.width / 2;
    const down = (shown.y[cell] - middle.y) * unit + panel.height / 2;
    const isInSight = across >= 0 && across < panel.width && down >= 0 && down < panel.height;
    x[cell] = isInSight ? panel.left + across : NaN;
    y[cell] = panel.top + down;
  }
  return { x, y, unit, panels, width, height };
}

export function pan(across, down, { unit }) {
  const { zoom, x, y } = camera.value;
  camera.value = {
    zoom,
    x: clamp(x - across / unit, -0.6, 0.6),
    y: clamp(y - down / unit, -0.6, 0.6),
  };
}

// `point`, in pixels, stays where it is.
export function zoomBy(factor, { unit, panels }, point = null) {
  const { zoom: before, x, y } = camera.value;
  const zoom = clamp(before * factor, 1, 200);
  const panel = point && panels.findLast(({ left, top }) => left <= point[0] && top <= point[1]);
  const [across, down] = panel
    ? [point[0] - panel.left - panel.width / 2, point[1] - panel.top - panel.height / 2]
    : [0, 0];
  const shift = (1 - before / zoom) / unit;
  camera.value = zoom === 1 ? WHOLE : { zoom, x: x + across * shift, y: y + down * shift };
}

export const showAll = () => (camera.value = WHOLE);
export const isZoomed = () => camera.value !== WHOLE;

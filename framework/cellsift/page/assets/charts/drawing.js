// What the charts share. Their looks are attributes, so that a saved SVG needs no style sheet.

import { svg } from "cellsift/lib/dom.js";
import { rounded, shortened } from "cellsift/lib/format.js";
import { highest, range } from "cellsift/lib/numbers.js";

export const INK = "#1b2430";
export const MUTED = "#5d6877";
export const RULE = "#e3e7ec";
export const ACCENT = "#2457c5";
export const ROW = 20;

const FONT = "Helvetica, Arial, sans-serif";
const LONGEST_NAME = 34;
const ruler = new OffscreenCanvas(1, 1).getContext("2d");

export function drawing(label, width, height, ...contents) {
  const size = { width: Math.ceil(width), height: Math.ceil(height) };
  const look = { "font-family": FONT, "font-size": 12, fill: INK };
  return svg(
    "svg",
    { ...size, viewBox: `0 0 ${size.width} ${size.height}`, ...look, "aria-label": label },
    contents,
  );
}

export function textWidth(content, weight = "normal") {
  ruler.font = `${weight} 12px ${FONT}`;
  return ruler.measureText(content).width;
}

export const text = (x, y, content, look = {}) =>
  svg("text", { x, y, dy: "0.35em", ...look }, content);

export const note = (x, y, content, anchor = "start") =>
  text(x, y, content, { "font-size": 11, fill: MUTED, "text-anchor": anchor });

export const line = (x1, y1, x2, y2, stroke = RULE) => svg("line", { x1, y1, x2, y2, stroke });

export const moved = (x, y, ...contents) =>
  svg("g", { transform: `translate(${x} ${y})` }, contents);

export const tooltip = (content) => svg("title", content);

// From `low` and `high` to `from` and `to`, with about `count` round values to mark.
export function scale(low, high, from, to, count = 4) {
  const span = high - low || 1;
  const place = (value) => from + ((value - low) / span) * (to - from);
  const unit = 10 ** Math.floor(Math.log10(span / count));
  const step = [1, 2, 5, 10].find((factor) => factor * unit >= span / count) * unit;
  const first = Math.ceil(low / step);
  place.ticks = range(Math.floor((low + span) / step) - first + 1).map(
    (index) => (first + index) * step,
  );
  return place;
}

export function verticalGrid(x, top, bottom, label = rounded) {
  return x.ticks.map((tick) => [
    line(x(tick), top, x(tick), bottom),
    note(x(tick), bottom + 11, label(tick), "middle"),
  ]);
}

export function horizontalGrid(y, left, right) {
  return y.ticks.map((tick) => [
    line(left, y(tick), right, y(tick)),
    note(left - 6, y(tick), rounded(tick), "end"),
  ]);
}

// A column of groups' names beside their colours, one to a row.
export function rowNames(rows, longest = LONGEST_NAME) {
  const names = rows.map((row) => shortened(row.label, longest));
  const width = highest(names.map((name) => textWidth(name, "bold"))) + 22;
  const shapes = rows.map((row, index) =>
    moved(
      0,
      (index + 0.5) * ROW,
      tooltip(row.label),
      text(width - 20, 0, names[index], {
        "text-anchor": "end",
        "font-weight": row.isSelected ? "bold" : null,
      }),
      svg("circle", { cx: width - 11, r: 4, fill: row.colour }),
    ),
  );
  return { width, shapes };
}

// Names beside their colours, in as many lines as `width` needs.
export function key(entries, width) {
  let [x, y] = [0, ROW / 2];
  const shapes = entries.map(({ label, colour }) => {
    const name = shortened(label, LONGEST_NAME);
    const length = textWidth(name) + 28;
    if (x > 0 && x + length > width) [x, y] = [0, y + ROW];
    x += length;
    return moved(x - length, y, svg("circle", { cx: 5, r: 4.5, fill: colour }), text(14, 0, name));
  });
  return { height: y + ROW / 2, shapes };
}

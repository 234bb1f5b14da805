// The one scale of colours for numbers. It darkens steadily, so it reads in grey too.

import { moved, note } from "cellsift/charts/drawing.js";
import { svg } from "cellsift/lib/dom.js";
import { clamp, range } from "cellsift/lib/numbers.js";

const STOPS = [
  [252, 226, 170],
  [245, 158, 96],
  [221, 79, 85],
  [150, 35, 114],
  [59, 22, 96],
];
const BAR_WIDTH = 96;
const BAR_STEPS = 32;

export function rampColour(fraction) {
  const place = clamp(fraction, 0, 1) * (STOPS.length - 1);
  const [below, above] = [STOPS[Math.floor(place)], STOPS[Math.ceil(place)]];
  const channels = below.map((from, index) =>
    Math.round(from + (above[index] - from) * (place % 1)),
  );
  return `#${channels.map((channel) => channel.toString(16).padStart(2, "0")).join("")}`;
}

export function rampBar(x, y, low, high) {
  const width = BAR_WIDTH / BAR_STEPS;
  const step = (index) =>
    svg("rect", {
      x: index * width,
      width: width + 0.5,
      height: 8,
      fill: rampColour(index / (BAR_STEPS - 1)),
    });
  return moved(
    x,
    y,
    range(BAR_STEPS).map(step),
    note(0, 18, low),
    note(BAR_WIDTH, 18, high, "end"),
  );
}

// Cells as dots, written straight into a canvas's pixels. That is quick for a million, without WebGL.

import { clamp } from "cellsift/lib/numbers.js";

const GREY = "#d9dde3";
const FADE = 0.82;

// `selected` is a mask of the cells to stand out, or null. `density` is pixels to a CSS pixel.
export function paint(canvas, view, { codes, colours }, selected, density) {
  const [width, height] = [view.width, view.height].map((side) =>
    Math.max(Math.round(side * density), 1),
  );
  const image = new ImageData(width, height);
  const pixels = new Uint32Array(image.data.buffer);
  const radius = dotRadius(view, codes.length) * density;
  const dot = disc(radius, width);
  const margin = Math.ceil(radius);
  const inks = [GREY, ...colours];
  const [full, faded] = [0, FADE].map((fade) =>
    Uint32Array.from(inks, (colour) => asPixel(colour, fade)),
  );

  for (const inFront of [false, true]) {
    for (let cell = 0; cell < codes.length; cell++) {
      const isFaded = selected !== null && !selected[cell];
      if ((codes[cell] > 0 && !isFaded) !== inFront || Number.isNaN(view.x[cell])) continue;
      const column = clamp(Math.round(view.x[cell] * density), margin, width - margin - 1);
      const centre = Math.round(view.y[cell] * density) * width + column;
      const ink = (isFaded ? faded : full)[codes[cell]];
      for (let point = 0; point < dot.length; point++) pixels[centre + dot[point]] = ink;
    }
  }
  Object.assign(canvas, { width, height });
  canvas.getContext("2d").putImageData(image, 0, 0);
}

// Smaller for more cells, and larger as they are spread out.
function dotRadius({ unit, panels }, cells) {
  return clamp((0.0875 * unit) / (cells / panels.length) ** 0.4, 0.55, 4);
}

// The offsets of a dot's pixels from its centre.
function disc(radius, width) {
  const offsets = [];
  const reach = Math.floor(radius);
  for (let down = -reach; down <= reach; down++) {
    for (let across = -reach; across <= reach; across++) {
      if (Math.hypot(across, down) <= radius) offsets.push(down * width + across);
    }
  }
  return Int32Array.from(offsets);
}

function asPixel(colour, fade) {
  const channels = [1, 3, 5].map((start) => parseInt(colour.slice(start, start + 2), 16));
  const bytes = Uint8Array.of(...channels.map((channel) => channel + (240 - channel) * fade), 255);
  return new Uint32Array(bytes.buffer)[0];
}

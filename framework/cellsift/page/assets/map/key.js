// What the map's colours mean, on the screen and in a saved figure.

import { drawing, key, note } from "cellsift/charts/drawing.js";
import { rampBar } from "cellsift/charts/ramp.js";
import { h } from "cellsift/lib/dom.js";
import { rounded, whole } from "cellsift/lib/format.js";
import { colouring } from "cellsift/map/colouring.js";
import { hint, swatch } from "cellsift/parts/controls.js";
import { select, selectCells } from "cellsift/run/state.js";

const MOST_IN_THE_KEY = 100;

const rampTitle = ({ title, isGene }) =>
  isGene ? `${title} (log2 expression; grey is none)` : title;

// The list of clusters is already the key to the cut.
export function mapKey() {
  const { title, isCut, range, labels: names, colours, codes, groups } = colouring.value;
  if (range)
    return [
      drawing("Colour scale", 100, 26, rampBar(2, 1, ...range.map(rounded))),
      h("b", rampTitle(colouring.value)),
    ];
  function entry(name, index) {
    const onclick = () =>
      groups
        ? select(groups[index])
        : selectCells(`${title}: ${name}`, (cell) => codes[cell] === index + 1);
    return h("button.entry", { type: "button", onclick }, swatch(colours[index]), name);
  }
  const unlisted = names.length - MOST_IN_THE_KEY;
  return (
    !isCut && [
      names.slice(0, MOST_IN_THE_KEY).map(entry),
      unlisted > 0 && hint(`and ${whole(unlisted)} more`),
    ]
  );
}

// Its `shapes` and their `height`.
export function drawnKey(width) {
  const { range, labels, colours } = colouring.value;
  if (range)
    return {
      height: 30,
      shapes: [rampBar(0, 4, ...range.map(rounded)), note(108, 8, rampTitle(colouring.value))],
    };
  const entries = labels.map((label, index) => ({ label, colour: colours[index] }));
  return key(entries.slice(0, MOST_IN_THE_KEY), width);
}

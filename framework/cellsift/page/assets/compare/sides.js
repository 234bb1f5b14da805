// The two sets of cells that are compared, and the buttons that choose them.

import { source } from "cellsift/data/source.js";
import { computed, signal } from "cellsift/lib/signals.js";
import { button } from "cellsift/parts/controls.js";
import {
  cellCodes,
  clearSelection,
  colourBy,
  run,
  selection,
  sidePanel,
} from "cellsift/run/state.js";

export const SIDE_COLOURS = ["#d55e00", "#0072b2"];
export const [IN_A, IN_B] = [1, 2];

// `A` and `B` are each null, or a `title` and a mask of `cells`. Without a B, A is compared with the rest.
// With `conditions`, the samples are the replicates, and it may name their column as `sample_key`.
export const sides = signal({ A: null, B: null, conditions: null });

export const sideTitles = () => [
  sides.value.A?.title ?? "Not chosen",
  sides.value.B?.title ?? "All other cells",
];

// For each cell, a bit for each side that it is on.
export const sideCodes = computed(() => {
  const { A, B } = sides.value;
  const inA = (cell) => A?.cells[cell];
  const inB = (cell) => (B ? B.cells[cell] : !inA(cell));
  const codeOf = (leaf, cell) => leaf && (inA(cell) ? IN_A : 0) | (inB(cell) ? IN_B : 0);
  return new Uint8Array(run.value.leafOfCell.map(codeOf));
});

const canCompare = () => source.isServed && !run.value.lack;

export function showSides(chosen) {
  sides.value = { ...sides.value, conditions: null, ...chosen };
  sidePanel.value = "Compare";
  colourBy.value = { kind: "sides" };
  clearSelection();
}

function sideOf({ groups, title, cells }) {
  return cells
    ? { title, cells }
    : { title: groups.map((group) => group.name).join(" + "), cells: cellCodes(groups) };
}

export const selectedSide = () => sideOf(selection.value);

// Without `other`, against all other cells.
export function compareButton(label, group, other) {
  const compare = () =>
    showSides({ A: sideOf({ groups: [group] }), B: other ? sideOf({ groups: [other] }) : null });
  return canCompare() && button(label, compare);
}

export function sideButtons() {
  const setter = (letter) =>
    button(`Set as ${letter}`, () => showSides({ [letter]: selectedSide() }));
  return canCompare() && ["A", "B"].map(setter);
}

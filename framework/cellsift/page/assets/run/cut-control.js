// Moves the cut of the tree, from broad types to fine states.

import { h } from "cellsift/lib/dom.js";
import { counted } from "cellsift/lib/format.js";
import { clamp } from "cellsift/lib/numbers.js";
import { button, choiceButtons } from "cellsift/parts/controls.js";
import { canEdit, saveCut } from "cellsift/run/editing.js";
import { cut, cutSize, run } from "cellsift/run/state.js";

export function cutControl() {
  return h(
    ".cut",
    h(
      ".heading",
      h("h2", () => counted(cut.value.groups.length, cut.value.own ? "cluster" : "group")),
      () => canEdit() && !cut.value.own && button("Use this cut", saveCut, { look: "quiet" }),
    ),
    () => run.value.cuts.length > 1 && levels(),
    () => run.value.root.leaves.length > 1 && slider(run.value.root.leaves.length),
  );
}

function levels() {
  const options = run.value.cuts.map((each) => ({ value: each.groups.length, label: each.title }));
  return choiceButtons("Level", options, cutSize);
}

// Its scale is logarithmic, since the coarse cuts matter most. The arrows still move by one group.
function slider(leaves) {
  const moveTo = (size) => (cutSize.value = clamp(Math.round(size), 1, leaves));
  function onkeydown(event) {
    const step = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1 }[event.key];
    if (!step) return;
    event.preventDefault();
    moveTo(cutSize.value + step);
  }
  const input = h("input", {
    type: "range",
    min: 0,
    max: Math.log(leaves),
    step: "any",
    value: () => Math.log(cutSize.value),
    "aria-label": "Number of groups",
    "aria-valuetext": () => counted(cutSize.value, "group"),
    oninput: () => moveTo(Math.exp(input.value)),
    onkeydown,
  });
  return h(".slider.on-screen", h("span", "fewer"), input, h("span", "finer"));
}

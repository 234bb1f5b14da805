// The side panel in which two sets of cells are compared.

import { conditionsForm } from "cellsift/compare/conditions.js";
import { results } from "cellsift/compare/results.js";
import {
  selectedSide,
  showSides,
  SIDE_COLOURS,
  sideCodes,
  sides,
  sideTitles,
} from "cellsift/compare/sides.js";
import { source } from "cellsift/data/source.js";
import { h } from "cellsift/lib/dom.js";
import { counted } from "cellsift/lib/format.js";
import { button, hint, notice, swatch } from "cellsift/parts/controls.js";
import { run, selectedCells } from "cellsift/run/state.js";

const HOW =
  "Select clusters, draw a lasso on the map, or click an entry of its key. Then use that as A or B.";

export function comparePanel() {
  if (!source.isServed) {
    return [
      h("p", "Comparing groups needs the whole matrix. Open the run's folder:"),
      h("pre", "cellsift view RUN_DIR"),
    ];
  }
  if (run.value.lack) return notice(run.value.lack);
  return [
    h(".slots", ["A", "B"].map(slot)),
    conditionsForm(),
    () => (sides.value.A ? results() : hint(HOW)),
  ];
}

function slot(letter, side) {
  const size = () => sideCodes.value.reduce((count, code) => count + ((code >> side) & 1), 0);
  const take = button("Use selection", () => showSides({ [letter]: selectedSide() }), {
    look: "quiet",
    "data-key": `side ${letter}`,
    "aria-label": `Use the selection as ${letter}`,
    disabled: () => !selectedCells.value,
  });
  const clear = button("×", () => showSides({ [letter]: null }), {
    look: "quiet",
    "aria-label": `Clear ${letter}`,
    disabled: () => !sides.value[letter],
  });
  const contents = () => [
    h("span", sideTitles()[side]),
    sides.value.A && hint(counted(size(), "cell")),
  ];
  return h(".slot", h("b", swatch(SIDE_COLOURS[side]), letter), h("", contents), take, clear);
}

// Two values of a metadata column, compared within the selected cells.

import { selectedSide, showSides } from "cellsift/compare/sides.js";
import { columnAt } from "cellsift/data/cells.js";
import { h } from "cellsift/lib/dom.js";
import { awaited, signal } from "cellsift/lib/signals.js";
import { button, field, hint, option } from "cellsift/parts/controls.js";
import { run, selectedCells } from "cellsift/run/state.js";

const MOST_VALUES = 100;

export function conditionsForm() {
  const isCondition = ([, { section, values }]) =>
    section === "Metadata" && values > 1 && values <= MOST_VALUES;
  const offered = [...run.value.columns.entries()]
    .filter(isCondition)
    .sort(([, a], [, b]) => a.values - b.values);
  if (!offered.length) return null;
  const chosen = signal(offered[0][0]);
  const column = awaited(() => columnAt(chosen.value));
  const onchange = (event) => (chosen.value = Number(event.target.value));
  const samples = samplesMenu();
  return h(
    "details.conditions",
    h("summary", "Conditions within the selection"),
    field(
      "Column",
      h(
        "select",
        { onchange },
        offered.map(([index, { name }]) => option(index, name)),
      ),
    ),
    field(
      "Samples or donors",
      samples,
      "As --sample-key. Donors that have both conditions are paired.",
    ),
    () => !column.pending && column.value && valueMenus(column.value, samples),
  );
}

function samplesMenu() {
  const { columns, samples } = run.value;
  const others = columns.filter(
    ({ section, name }) => section === "Metadata" && name !== samples?.key,
  );
  return h(
    "select",
    option("", samples?.key ?? "None"),
    others.map(({ name }) => option(name)),
  );
}

function valueMenus({ categories, codes }, samples) {
  const menu = (first) =>
    h(
      "select",
      { value: String(first) },
      categories.map((name, index) => option(index, name)),
    );
  const [a, b] = [menu(1), menu(0)];
  function side({ selectedIndex }) {
    const { title, cells } = selectedSide();
    const isInside = (code, cell) => cells[cell] > 0 && code === selectedIndex + 1;
    return { title: `${title}, ${categories[selectedIndex]}`, cells: codes.map(isInside) };
  }
  const compare = () =>
    showSides({ A: side(a), B: side(b), conditions: { sample_key: samples.value || null } });
  return [
    h(".fields", field("Value for A", a), field("Value for B", b)),
    h(
      ".actions",
      button("Compare conditions", compare, { disabled: () => !selectedCells.value }),
      () => !selectedCells.value && hint("Select a cluster first."),
    ),
  ];
}

// What colours the map, and what divides it into panels.

import { h } from "cellsift/lib/dom.js";
import { geneSearch } from "cellsift/map/gene-search.js";
import { MOST_PANELS, splitBy } from "cellsift/map/scene.js";
import { option } from "cellsift/parts/controls.js";
import { colourBy, run } from "cellsift/run/state.js";

export function toolbar() {
  return h(".toolbar.on-screen", geneSearch(), colourMenu, splitMenu);
}

function colourings() {
  const { cuts, tiers, columns, groups } = run.value;
  const hasTypes = groups.some((group) => group.type.cell_type);
  const levels = [...cuts, ...tiers].map(({ title }) => ({
    label: title,
    choice: { kind: "cut", title },
  }));
  const ofTheTree = [
    { label: "Clusters", choice: { kind: "clusters" } },
    ...(hasTypes ? [{ label: "Predicted type", choice: { kind: "type" } }] : []),
  ];
  return [
    ...ofTheTree.map((entry) => ({ ...entry, section: "At this cut" })),
    ...(levels.length > 1 ? levels : []).map((entry) => ({ ...entry, section: "Levels" })),
    ...columns.map(({ name, section }, index) => ({
      label: name,
      section,
      choice: { kind: "column", index },
    })),
  ].map((entry) => ({ ...entry, value: JSON.stringify(entry.choice) }));
}

function colourMenu() {
  const sections = Map.groupBy(colourings(), (entry) => entry.section);
  const other = { gene: "Gene", sides: "A and B" };
  const attributes = {
    value: () =>
      other[colourBy.value.kind] ? colourBy.value.kind : JSON.stringify(colourBy.value),
    onchange: (event) => (colourBy.value = JSON.parse(event.target.value)),
  };
  return h(
    "label",
    "Colour",
    h(
      "select",
      attributes,
      Object.entries(other).map(([value, label]) =>
        h("option", { value, hidden: true, disabled: true }, label),
      ),
      [...sections].map(([label, entries]) =>
        h(
          "optgroup",
          { label },
          entries.map((entry) => option(entry.value, entry.label)),
        ),
      ),
    ),
  );
}

function splitMenu() {
  const fitting = [...run.value.columns.entries()].filter(
    ([, { values }]) => values > 1 && values <= MOST_PANELS,
  );
  const attributes = {
    value: () => String(splitBy.value ?? ""),
    onchange: (event) => (splitBy.value = event.target.value ? Number(event.target.value) : null),
  };
  return (
    fitting.length > 0 &&
    h(
      "label",
      "Split",
      h(
        "select",
        attributes,
        option("", "None"),
        fitting.map(([index, { name }]) => option(index, name)),
      ),
    )
  );
}

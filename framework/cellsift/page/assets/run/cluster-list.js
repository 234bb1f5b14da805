// The groups of the cut, in the order of the tree.

import { h, keptFilled, pressable, withArrowKeys } from "cellsift/lib/dom.js";
import { whole } from "cellsift/lib/format.js";
import { effect, signal } from "cellsift/lib/signals.js";
import { hint } from "cellsift/parts/controls.js";
import { cut, idOf, isSelected, select, selection } from "cellsift/run/state.js";

const MARKERS_SHOWN = 3;

export function clusterList() {
  const query = signal("");
  const list = h(".list", {
    role: "listbox",
    "aria-label": "Clusters",
    "aria-multiselectable": true,
  });
  keptFilled(list, () => {
    const groups = cut.value.groups.filter((group) => fits(group, query.value));
    return groups.length ? groups.map(row) : hint("No name or marker fits.");
  });
  effect(() => {
    const latest = selection.value.groups.at(-1);
    list.querySelector(`[data-key="group ${latest?.index}"]`)?.scrollIntoView({ block: "nearest" });
  });
  const oninput = (event) => (query.value = event.target.value);
  return [
    h("input.on-screen", {
      type: "search",
      placeholder: "Find by name or marker",
      "aria-label": "Find a cluster",
      oninput,
    }),
    withArrowKeys(list, "[role=option]"),
  ];
}

function fits(group, query) {
  const words = [
    group.name,
    group.type.cell_type ?? "",
    ...group.markers.map((marker) => marker.gene),
  ];
  return words.some((word) => word.toLowerCase().includes(query.trim().toLowerCase()));
}

function row(group, place) {
  const choose = (adding, event) => select(group, adding || event.target.matches(".tick"));
  const attributes = {
    role: "option",
    tabindex: place ? -1 : 0,
    "data-key": `group ${group.index}`,
    title: group.name,
  };
  return h(
    ".row",
    { ...attributes, "aria-selected": () => isSelected(group), ...pressable(choose) },
    h("span.tick", { style: `background: ${group.colour}`, title: "Add to the selection" }),
    h("span.name", group.name, group.caution && h("span.caution", { title: group.caution }, "!")),
    h("span.count", whole(group.cells)),
    h(
      "span.markers",
      h("b", idOf(group)),
      group.markers
        .slice(0, MARKERS_SHOWN)
        .map((marker) => marker.gene)
        .join(" "),
    ),
  );
}

// The tree down to the cut, or the taxonomy, and the evidence for each split.

import { dendrogram } from "cellsift/charts/dendrogram.js";
import { h, withArrowKeys } from "cellsift/lib/dom.js";
import { highest, sum } from "cellsift/lib/numbers.js";
import { signal } from "cellsift/lib/signals.js";
import { choiceButtons } from "cellsift/parts/controls.js";
import { figure } from "cellsift/parts/figure.js";
import { tellingGene, verdict } from "cellsift/run/split-details.js";
import { asRows, cut, run, select, selection } from "cellsift/run/state.js";

const WEIGHTS = { broad: 3.5, type: 2, state: 1.25 };
const LEVELS = "Thick branches part lineages, medium ones types, and thin ones states. Dashed ones the run does not count.";

const shown = signal("Tree");

export function treeTab(room) {
  const options = [["Tree", "Tree"], ["Taxonomy", "Taxonomy"]];
  return [
    () => run.value.taxonomy && choiceButtons("Tree", options, () => shown.value, (name) => (shown.value = name)),
    () => (shown.value === "Taxonomy" && run.value.taxonomy ? taxonomyFigure(room()) : treeFigure(room())),
    () => shown.value === "Tree" && splitList(),
  ];
}

const navigable = (root, width) => withArrowKeys(dendrogram(root, width), "[role=button]");

function treeFigure(width) {
  const tips = new Set(cut.value.groups);
  const height = (node) => (node.children.length ? 1 + highest(node.children.map((child) => child.height)) : 0);
  function nodeOf(group) {
    const node = { ...asRows([group])[0], key: group.index, cells: group.cells, select: (adding) => select(group, adding) };
    node.children = tips.has(group) ? [] : group.sides.map(nodeOf);
    if (node.children.length) node.remark = verdict(group);
    if (node.children.length && run.value.hasLevels) node.weight = WEIGHTS[group.split.level] ?? 1;
    return { ...node, height: height(node) };
  }
  const root = nodeOf(run.value.root);
  const placed = (node) => ({ ...node, depth: root.height - node.height, children: node.children.map(placed) });
  const caption = `Click a fork to see why it is split. ${run.value.hasLevels ? LEVELS : ""}`;
  return figure("Tree", navigable(placed(root), width), { caption });
}

function taxonomyFigure(width) {
  const { taxonomy, groups } = run.value;
  const childrenOf = Map.groupBy(taxonomy, (entry) => entry.parent);
  function nodeOf({ node: key, depth, group: index }) {
    const children = (childrenOf.get(key) ?? []).map(nodeOf).filter((child) => child.members.length);
    const members = groups[index] ? [groups[index]] : children.flatMap((child) => child.members);
    const chosen = selection.value.groups;
    return {
      ...(groups[index] ? asRows(members)[0] : { label: `${members.length} clusters` }),
      key, depth, children, members,
      cells: sum(members.map((group) => group.cells)),
      isSelected: members.every((group) => chosen.includes(group)),
      select: () => (selection.value = { groups: members }),
    };
  }
  return figure("Taxonomy", navigable(nodeOf(taxonomy[0]), width), { caption: "The clusters, joined by the likeness of their markers." });
}

// The splits above the cut, from the strongest down.
function splitList() {
  const joins = run.value.groups.filter((group) => !cut.value.groups.some((member) => member.holds(group))).reverse();
  const item = (join) => h("li", h("b", verdict(join)), " ", join.split.evidence.join(" "), " ", tellingGene(join));
  return joins.length > 0 && h("section", h("h3", "The evidence for each split"), h("ol.splits", joins.map(item)));
}

// The tree down to the cut, or the taxonomy, and the evidence for each split.

import { DASHED, dendrogram } from "cellsift/charts/dendrogram.js";
import { h, withArrowKeys } from "cellsift/lib/dom.js";
import { highest, sum } from "cellsift/lib/numbers.js";
import { signal } from "cellsift/lib/signals.js";
import { choiceButtons } from "cellsift/parts/controls.js";
import { figure } from "cellsift/parts/figure.js";
import { tellingGene, verdict } from "cellsift/run/split-details.js";
import { asRows, cut, isAbove, run, select, selectGroups, selection } from "cellsift/run/state.js";

const WEIGHTS = { broad: 3.5, type: 2, state: 1.25 };
const LEVELS =
  "Thick branches part lineages, medium ones types, and thin ones states. Dashed ones the run does not count.";
const LIKENESS = "Dashed branches join, by likeness, parts that the run made all at once.";

const shown = signal("Tree");

export function treeTab(room) {
  return [
    () => run.value.taxonomy && choiceButtons("Tree", ["Tree", "Taxonomy"], shown),
    () =>
      shown.value === "Taxonomy" && run.value.taxonomy
        ? taxonomyFigure(room())
        : treeFigure(room()),
    () => shown.value === "Tree" && splitList(),
  ];
}

const navigable = (root, width) => withArrowKeys(dendrogram(root, width), "[role=button]");

function weightOf({ split: { level, ways } }) {
  if (run.value.isGraded) return WEIGHTS[level] ?? DASHED;
  return ways > 2 ? DASHED : WEIGHTS.type;
}

// The tips line up, and each fork stands one step before the deeper of its sides.
function treeFigure(width) {
  const tips = new Set(cut.value.groups);
  const sidesOf = (group) => (tips.has(group) ? [] : group.sides);
  const heightOf = (group) => 1 + highest([-1, ...sidesOf(group).map(heightOf)]);
  const tallest = heightOf(run.value.root);
  const nodeOf = (group) => ({
    ...asRows([group])[0],
    ...(!tips.has(group) && { remark: verdict(group), weight: weightOf(group) }),
    key: group.index,
    cells: group.cells,
    depth: tallest - heightOf(group),
    children: sidesOf(group).map(nodeOf),
    select: (adding) => select(group, adding),
  });
  const caption = `Click a fork to see why it is split. ${run.value.isGraded ? LEVELS : LIKENESS}`;
  return figure("Tree", navigable(nodeOf(run.value.root), width), { caption });
}

function taxonomyFigure(width) {
  const { taxonomy, groups } = run.value;
  const childrenOf = Map.groupBy(taxonomy, (entry) => entry.parent);
  function nodeOf({ node: key, depth, group: index }) {
    const children = (childrenOf.get(key) ?? [])
      .map(nodeOf)
      .filter((child) => child.members.length);
    const members = groups[index] ? [groups[index]] : children.flatMap((child) => child.members);
    const chosen = selection.value.groups;
    return {
      ...(groups[index] ? asRows(members)[0] : { label: `${members.length} clusters` }),
      key,
      depth,
      children,
      members,
      cells: sum(members.map((group) => group.cells)),
      isSelected: members.every((group) => chosen.includes(group)),
      select: () => selectGroups(members),
    };
  }
  return figure("Taxonomy", navigable(nodeOf(taxonomy[0]), width), {
    caption: "The clusters, joined by the likeness of their markers.",
  });
}

// The splits above the cut, from the strongest down.
function splitList() {
  const joins = run.value.groups.filter((group) => isAbove(cut.value.groups, group)).reverse();
  const item = (join) =>
    h("li", h("b", verdict(join)), " ", join.split.evidence.join(" "), " ", tellingGene(join));
  return (
    joins.length > 0 &&
    h("section", h("h3", "The evidence for each split"), h("ol.splits", joins.map(item)))
  );
}

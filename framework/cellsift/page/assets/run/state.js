// The run that is shown, and what the user has chosen in it.

import { source } from "cellsift/data/source.js";
import { unpackCodes } from "cellsift/data/unpack.js";
import { computed, signal } from "cellsift/lib/signals.js";
import { grownGroups } from "cellsift/run/groups.js";

// What page/overview.py says of it, with its `groups` linked up, its own `clusters`, and each
// cell's leaf, from 1.
export const run = signal(null);

// How many groups the tree is cut into.
export const cutSize = signal(1);

// Some `groups`, or else any `cells`, as a mask with a `title`.
export const selection = signal({ groups: [] });

// Its `kind` is "clusters", "cut", "type", "column", "gene" or "sides".
export const colourBy = signal({ kind: "clusters" });

// A group whose own map is shown, in place of that of all cells.
export const mappedGroup = signal(null);

export const tab = signal("Map");
export const sidePanel = signal("Details");

export async function showRun(overview) {
  const leafOfCell = await unpackCodes(overview.leaves ?? (await source.part("leaves")));
  const groups = grownGroups(overview);
  const cuts = overview.cuts.map((each) => linked(each, groups));
  const tiers = overview.tiers.map((each) => linked(each, groups));
  const clusters = cuts.find((each) => each.own).groups;

  // After a renaming, the cut and the selection stay.
  const isOnlyRenamed = sizesOf(groups) === sizesOf(run.value?.groups ?? []);
  if (!isOnlyRenamed || cut.value.own) cutSize.value = clusters.length;
  selectGroups(isOnlyRenamed ? selection.value.groups.map((old) => groups[old.index]) : []);
  mappedGroup.value = null;
  run.value = { ...overview, groups, cuts, tiers, clusters, root: groups.at(-1), leafOfCell };
}

const sizesOf = (groups) => groups.map((group) => group.cells).join();

function linked(named, groups) {
  return { ...named, groups: named.groups.map((index) => groups[index]).sort(inTreeOrder) };
}

export const isAbove = (groups, group) => !groups.some((member) => member.holds(group));

const inTreeOrder = (a, b) => a.start - b.start;

// A named cut, or else the one that undoes the last joins.
export const cut = computed(() => {
  const { cuts, groups, root } = run.value;
  const named = cuts.filter((each) => each.groups.length === cutSize.value);
  if (named.length) return named.find((each) => each.own) ?? named[0];
  const firstUndone = groups.length - cutSize.value + 1;
  const isMember = (group) =>
    group.index < firstUndone && (group === root || group.parent.index >= firstUndone);
  return { groups: groups.filter(isMember).sort(inTreeOrder), ids: {} };
});

export const idOf = (group) => cut.value.ids[group.index] ?? group.id ?? "";

// As the charts take them.
export function asRows(groups) {
  const label = (group) => `${idOf(group)}  ${group.name}`.trim();
  return groups.map((group) => ({
    group,
    label: label(group),
    colour: group.colour,
    isSelected: isSelected(group),
  }));
}

// For each cell, the number of its group among `groups`, from 1; or 0.
export function cellCodes(groups) {
  const { leafOfCell, root } = run.value;
  const ofLeaf = new Uint32Array(root.leaves.length + 1);
  groups.forEach((group, index) => group.leaves.forEach((leaf) => (ofLeaf[leaf + 1] = index + 1)));
  return leafOfCell.map((leaf) => ofLeaf[leaf]);
}

export const cutCodes = computed(() => cellCodes(cut.value.groups));

// A mask, or null if nothing is selected.
export const selectedCells = computed(() => {
  const { groups, cells } = selection.value;
  return cells ?? (groups.length ? cellCodes(groups) : null);
});

export const isSelected = (group) => selection.value.groups.some((chosen) => chosen.holds(group));

// With `adding`, it joins or leaves the selection. Alone and chosen again, it is let go.
export function select(group, adding = false) {
  const { groups } = selection.value;
  const unrelated = groups.filter((other) => !other.holds(group) && !group.holds(other));
  const isLetGo = groups.includes(group) && (adding || groups.length === 1);
  const others = adding ? unrelated : [];
  selectGroups(isLetGo ? others : [...others, group]);
}

export function selectCells(title, isInside) {
  const cells = run.value.leafOfCell.map((leaf, cell) => leaf > 0 && isInside(cell));
  selection.value = cells.includes(1) ? { groups: [], cells, title } : { groups: [] };
}

export function selectGroups(groups) {
  selection.value = { groups };
}

export const clearSelection = () => selectGroups([]);

export function showGene(name) {
  colourBy.value = { kind: "gene", name };
  tab.value = "Map";
}

// From the user's choice to a colour for each cell.
// A colouring has a `title`, `colours`, and each cell's code among them, from 1. Code 0 is grey.
// It has either `labels` for its colours, or the `range` of numbers that they span.

import { rampColour } from "cellsift/charts/ramp.js";
import { geneCalled } from "cellsift/data/catalogue.js";
import { columnAt, valuesOf } from "cellsift/data/cells.js";
import { clamp, quantiles, range } from "cellsift/lib/numbers.js";
import { awaited, computed } from "cellsift/lib/signals.js";
import { IN_A, IN_B, SIDE_COLOURS, sideCodes, sideTitles } from "cellsift/compare/sides.js";
import { cellCodes, colourBy, cut, cutCodes, run } from "cellsift/run/state.js";

const SHADES = 64;
const RAMP = range(SHADES).map((shade) => rampColour(shade / (SHADES - 1)));
const CELLS_FOR_THE_RANGE = 50_000;

const byGroups = (title, groups, codes = cellCodes(groups)) => ({
  title,
  groups,
  codes,
  labels: groups.map((group) => group.name),
  colours: groups.map((group) => group.colour),
});

// The extremes are clipped, so that one odd cell does not wash out the rest.
function byNumbers(title, numbers, { isGene = false } = {}) {
  const isShaded = isGene ? (value) => value > 0 : Number.isFinite;
  const [least, high] = quantiles(
    numbers.subarray(0, CELLS_FOR_THE_RANGE).filter(isShaded),
    [0.005, 0.995],
  );
  const low = isGene ? 0 : least;
  const codes = new Uint8Array(numbers.length);
  numbers.forEach((value, cell) => {
    if (isShaded(value))
      codes[cell] = 1 + Math.round(clamp((value - low) / (high - low) || 0, 0, 1) * (SHADES - 1));
  });
  return { title, codes, numbers, isGene, colours: RAMP, range: [low || 0, high || 0] };
}

function byType() {
  const typeOf = (group) => (group ? (group.type.cell_type ?? typeOf(group.parent)) : "unknown");
  const types = [...Map.groupBy(cut.value.groups, typeOf)];
  const merged = types.map(([name, groups]) => ({
    name,
    colour: groups[0].colour,
    leaves: groups.flatMap((group) => group.leaves),
  }));
  return { ...byGroups("Predicted type", merged), groups: null };
}

const AT_ONCE = {
  clusters: () => ({
    ...byGroups(cut.value.own ? "Clusters" : "Groups", cut.value.groups, cutCodes.value),
    isCut: true,
  }),
  type: byType,
  cut({ title }) {
    const named = [...run.value.cuts, ...run.value.tiers].find((each) => each.title === title);
    return named ? byGroups(title, named.groups) : AT_ONCE.clusters();
  },
  sides() {
    const [a, b] = sideTitles();
    const labels = [
      `A: ${a}`,
      `B: ${b}`,
      ...(sideCodes.value.includes(IN_A | IN_B) ? ["In both"] : []),
    ];
    return {
      title: "Comparison",
      codes: sideCodes.value,
      labels,
      colours: [...SIDE_COLOURS, "#1b2430"],
    };
  },
};

const TO_FETCH = {
  async column({ index }) {
    const { name } = run.value.columns[index];
    const { numbers, categories, colours, codes } = await columnAt(index);
    return numbers ? byNumbers(name, numbers) : { title: name, labels: categories, colours, codes };
  },
  async gene({ name }) {
    const gene = await geneCalled(name);
    return byNumbers(gene.name, await valuesOf(gene), { isGene: true });
  },
};

export const fetched = awaited(async () => TO_FETCH[colourBy.value.kind]?.(colourBy.value));

// If a gene is refused, the clusters are shown: never another gene under its name.
export const colouring = computed(() => {
  const choice = colourBy.value;
  return AT_ONCE[choice.kind]?.(choice) ?? fetched.value ?? AT_ONCE.clusters();
});

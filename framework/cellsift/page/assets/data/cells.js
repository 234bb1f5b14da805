// The values of single cells. Each is fetched and unpacked once.

import { source } from "cellsift/data/source.js";
import { unpackCodes, unpackNumbers } from "cellsift/data/unpack.js";

const MOST_HELD = 64;

function remembered(load, keyOf = (key) => key) {
  const held = new Map();
  return (wanted) => {
    const key = keyOf(wanted);
    if (!held.has(key)) {
      if (held.size === MOST_HELD) held.delete(held.keys().next().value);
      held.set(key, load(wanted));
      held.get(key).catch(() => held.delete(key));
    }
    return held.get(key);
  };
}

// Tier 0 is the map of all the cells.
export const layoutOf = remembered(async (tier) => {
  const axes = await source.part(`layout/${tier}`);
  const [x, y] = await Promise.all(axes.map(unpackNumbers));
  return { x, y };
});

// Either `numbers`, or `categories` with their `colours` and each cell's code, from 1.
export const columnAt = remembered(async (index) => {
  const column = await source.part(`column/${index}`);
  if (column.categories) return { ...column, codes: await unpackCodes(column.codes) };
  return { numbers: await unpackNumbers(column) };
});

// Of a large run, these are of only the first cells, which are a random sample.
export const valuesOf = remembered(
  (gene) => source.gene(gene),
  (gene) => gene.position,
);

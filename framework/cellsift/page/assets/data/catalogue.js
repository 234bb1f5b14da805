// Finding a gene by any of its names. A gene is its `name` in the page and its `position` in the input.

import { source } from "cellsift/data/source.js";
import { unpackJson } from "cellsift/data/unpack.js";

const keyOf = (name) =>
  name
    .trim()
    .toUpperCase()
    .replace(/^(ENS[A-Z]*G\d+)\.\d+$/, "$1");

let loading;

export function catalogue() {
  loading ??= source.part("catalogue").then(unpackJson).then(indexed);
  return loading;
}

export async function geneCalled(text) {
  const gene = (await catalogue()).find(text);
  if (!gene) throw new Error(`The input has no gene called ${text.trim()}.`);
  return gene;
}

function indexed(namesByGene) {
  const genes = namesByGene.map(([name], position) => ({ name, position }));
  const byName = new Map(genes.map((gene) => [gene.name, gene]));
  const byKey = new Map();
  const enter = (name, gene) => byKey.has(keyOf(name)) || byKey.set(keyOf(name), gene);
  for (const gene of genes) enter(gene.name, gene); // before another gene's old name can take its place
  namesByGene.forEach((names, position) => names.forEach((name) => enter(name, genes[position])));

  const find = (text) => byName.get(text) ?? byKey.get(keyOf(text));

  // The shortest names that start with the text, with the `alias` if that is what matched.
  function suggest(text, count) {
    const start = keyOf(text);
    const isAlias = (key) => key !== keyOf(byKey.get(key).name);
    const rank = (key) => (key === start ? 0 : key.length + 100 * isAlias(key));
    const keys = start ? [...byKey.keys()].filter((key) => key.startsWith(start)) : [];
    const ranked = keys
      .map((key) => [rank(key), key])
      .sort((a, b) => a[0] - b[0] || (a[1] < b[1] ? -1 : 1));
    const found = new Map();
    for (const [, key] of ranked) {
      const gene = byKey.get(key);
      if (!found.has(gene)) found.set(gene, { ...gene, alias: isAlias(key) ? key : null });
      if (found.size === count) break;
    }
    return [...found.values()];
  }

  return { find, suggest };
}

// Genes as text that colours the map, and their expression by group.

import { catalogue } from "cellsift/data/catalogue.js";
import { valuesOf } from "cellsift/data/cells.js";
import { source } from "cellsift/data/source.js";
import { h } from "cellsift/lib/dom.js";
import { sum } from "cellsift/lib/numbers.js";
import { run, showGene } from "cellsift/run/state.js";

export function geneLink(name) {
  return h(
    "button.gene",
    { type: "button", "data-key": `gene ${name}`, onclick: () => showGene(name) },
    name,
  );
}

export const geneLinks = (names) =>
  names.flatMap((name, index) => [index > 0 && ", ", geneLink(name)]);

// The `genes` that a dot plot takes, and the names that are `missing`.
// The run's sums serve where they have the gene, since they are of all cells and need no matrix.
export async function expressionIn(groups, names) {
  const { groups: everyGroup, leafOfCell, root, editing } = run.value;
  const { find } = await catalogue();
  const known = [...new Set(names.map(find).filter(Boolean))];
  const positions = known.map((gene) => gene.position);
  const sums = await source.sums(positions, editing?.revision);

  function pooled(ofLeaves, { leaves }) {
    const measured = leaves.filter((leaf) => !Number.isNaN(ofLeaves[leaf]));
    const cells = measured.map((leaf) => everyGroup[leaf].cells);
    return sum(measured.map((leaf, index) => ofLeaves[leaf] * cells[index])) / sum(cells);
  }

  async function summary(gene) {
    const leaves =
      sums.get(gene.position) ?? byLeaf(await valuesOf(gene), leafOfCell, root.leaves.length);
    const [fractions, means] = [leaves.fractions, leaves.means].map((each) =>
      groups.map((group) => pooled(each, group)),
    );
    return { name: gene.name, fractions, means };
  }

  const outcomes = await Promise.allSettled(known.map(summary));
  const genes = outcomes.map((outcome) => outcome.value).filter(Boolean);
  const isDrawn = (name) => genes.some((gene) => gene.name === find(name)?.name);
  return { genes, missing: names.filter((name) => !isDrawn(name)) };
}

function byLeaf(values, leafOfCell, count) {
  const [cells, detected, sums] = [0, 0, 0].map(() => new Float64Array(count + 1));
  values.forEach((value, cell) => {
    cells[leafOfCell[cell]] += 1;
    detected[leafOfCell[cell]] += value > 0;
    sums[leafOfCell[cell]] += value;
  });
  const perCell = (totals) => totals.map((total, leaf) => total / cells[leaf]).subarray(1);
  return { fractions: perCell(detected), means: perCell(sums) };
}

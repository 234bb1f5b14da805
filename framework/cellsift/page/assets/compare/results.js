// The genes that differ between the sides, by `cellsift de`.

import { volcanoPlot } from "cellsift/charts/small-plots.js";
import { SIDE_COLOURS, sideCodes, sides, sideTitles } from "cellsift/compare/sides.js";
import { post } from "cellsift/data/server.js";
import { unpackJson } from "cellsift/data/unpack.js";
import { h } from "cellsift/lib/dom.js";
import { counted, percent, rounded, whole } from "cellsift/lib/format.js";
import { awaited } from "cellsift/lib/signals.js";
import { failure, hint, waiting } from "cellsift/parts/controls.js";
import { figure } from "cellsift/parts/figure.js";
import { table } from "cellsift/parts/table.js";
import { geneLink } from "cellsift/run/genes.js";
import { showGene } from "cellsift/run/state.js";

const RULE = "A gene counts if it differs 1.5-fold, with an adjusted p of 0.05 or less.";

// The other columns are only in the saved table.
const SHOWN = {
  gene: { title: "Gene", show: geneLink },
  log2fc: { title: "log2 FC", meaning: "A over B", show: (value) => value.toFixed(1) },
  share_group: { title: "In A", show: percent },
  share_versus: { title: "In B", show: percent },
  p_adjusted: { title: "Adj. p", show: (p) => (p < 1e-99 ? "<1e-99" : rounded(p)) },
};

const outcome = awaited(async () => {
  const bytes = new TextDecoder("latin1").decode(sideCodes.value);
  const answer = await post("run/compare", {
    sides: btoa(bytes),
    conditions: sides.value.conditions,
  });
  return { ...answer, rows: await unpackJson(answer.rows) };
});

export function results() {
  if (outcome.pending) return waiting("Testing every gene…");
  if (outcome.error) return failure(outcome.error);
  const { columns, rows, notices, samples } = outcome.value;
  const genes = rows.map((row) =>
    Object.fromEntries(columns.map((name, index) => [name, row[index]])),
  );
  const higher = (sign) =>
    genes.filter((gene) => gene.significant && Math.sign(gene.log2fc) === sign).length;
  const name = sideTitles().join(" versus ");
  const method = samples
    ? `Tested on the sums of ${samples.join(" and ")} samples.`
    : "Tested on the cells' ranks.";
  return [
    h(
      "p",
      { role: "status" },
      h("b", counted(higher(1), "gene")),
      " higher in A, and ",
      h("b", whole(higher(-1))),
      " in B.",
    ),
    hint([method, RULE, ...notices].join(" ")),
    figure("Volcano plot", volcanoPlot(genes, SIDE_COLOURS, showGene), { name }),
    table({
      title: "Genes",
      name,
      rows,
      columns: columns.map((each) => ({ name: each, hidden: !SHOWN[each], ...SHOWN[each] })),
    }),
  ];
}

// Why the two sides of a join stand apart, in plain sentences.

import { componentsPlot, scanPlot } from "cellsift/charts/small-plots.js";
import { h } from "cellsift/lib/dom.js";
import { counted, percent } from "cellsift/lib/format.js";
import { swatch } from "cellsift/parts/controls.js";
import { figure } from "cellsift/parts/figure.js";
import { geneLink } from "cellsift/run/genes.js";
import { run, select } from "cellsift/run/state.js";

const KINDS = {
  broad: "different lineages",
  type: "different cell types",
  state: "states of one cell type",
};
const NO_GENE = "No gene is detected much more often in one than in the other.";

export function verdict({ sides: [first, second], split: { level, ways } }) {
  const names = `“${first.name}” and “${second.name}”`;
  if (ways > 2)
    return `${names} come from one split into ${ways}, whose parts are joined here by likeness.`;
  if (!run.value.isGraded) return `${names} are the two sides of one split.`;
  return level
    ? `${names} are counted as ${KINDS[level]}.`
    : `${names} are not counted as separate states.`;
}

// The gene that tells the sides apart best, as a sentence.
export function tellingGene({ sides, split: { genes } }) {
  const gain = (side) => (genes[side][0] ? genes[side][0].share_in - genes[side][0].share_out : 0);
  const side = gain(0) >= gain(1) ? 0 : 1;
  const best = genes[side][0];
  if (!best) return run.value.hasSums ? NO_GENE : null;
  return [
    geneLink(best.gene),
    ` is detected in ${percent(best.share_in)} of the cells of “${sides[side].name}”, and ${percent(best.share_out)} of the others.`,
  ];
}

// `first` is the side to put first. The run's own plots of the split are left to the join itself.
export function splitDetails(title, join, first = null) {
  const { evidence, genes, recorded } = join.split;
  const order = first === join.sides[1] ? [1, 0] : [0, 1];
  const plots = !first && [
    recorded.resolutions && figure("Resolution scan", scanPlot(recorded)),
    recorded.variances &&
      figure(
        `${counted(recorded.components?.length ?? 0, "component")} kept`,
        componentsPlot(recorded),
      ),
  ];
  return [
    h(
      "section",
      h("h3", title),
      h("p", [verdict(join), ...evidence].join(" ")),
      genes.flat().length
        ? h(
            ".sides",
            order.map((side) => sideColumn(join.sides[side], genes[side])),
          )
        : h("p", tellingGene(join)),
    ),
    plots,
  ];
}

function sideColumn(group, genes) {
  const line = ({ gene, share_in, share_out }) =>
    h(
      "li",
      {
        title: `Detected in ${percent(share_in)} of this side's cells, and ${percent(share_out)} of the other's`,
      },
      geneLink(gene),
      h("span", `${percent(share_in)} vs ${percent(share_out)}`),
    );
  return h(
    "",
    h(
      "button.side-name",
      { type: "button", title: group.name, onclick: () => select(group) },
      swatch(group.colour),
      group.name,
    ),
    h("ul", genes.length ? genes.map(line) : h("li.hint", "no gene of its own")),
  );
}

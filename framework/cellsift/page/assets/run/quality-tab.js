// What became of the cells, their quality by group and sample, and the tables that stages kept.

import { boxPlots, stackedBars } from "cellsift/charts/by-group.js";
import { columnAt } from "cellsift/data/cells.js";
import { h } from "cellsift/lib/dom.js";
import { saveTable } from "cellsift/lib/files.js";
import { whole } from "cellsift/lib/format.js";
import { quantiles, sum } from "cellsift/lib/numbers.js";
import { awaited } from "cellsift/lib/signals.js";
import { button, failure, hint, statistics } from "cellsift/parts/controls.js";
import { figure } from "cellsift/parts/figure.js";
import { packedTable, rowsOf } from "cellsift/parts/table.js";
import { asRows, cellCodes, cut, run } from "cellsift/run/state.js";

const BOX = [0.05, 0.25, 0.5, 0.75, 0.95];
const MOST_CELLS_IN_A_BOX = 20_000;
const LOW_SCORE = "of them with a low score";

// Each measure's `name`, and the `quantiles` of each group. Groups that overlap go in separate lists.
export async function qualityOf(...lists) {
  const members = lists.flatMap((groups) => {
    const cells = groups.map(() => []);
    cellCodes(groups).forEach(
      (code, cell) => cells[code - 1]?.length < MOST_CELLS_IN_A_BOX && cells[code - 1].push(cell),
    );
    return cells;
  });
  async function measure([index, { name }]) {
    const { numbers } = await columnAt(index);
    return {
      name,
      quantiles: members.map((cells) =>
        quantiles(
          cells.map((cell) => numbers[cell]),
          BOX,
        ),
      ),
    };
  }
  return Promise.all(
    [...run.value.columns.entries()]
      .filter(([, column]) => column.section === "Quality")
      .map(measure),
  );
}

export function sampleParts() {
  const { names, colours } = run.value.samples;
  return names.map((label, index) => ({ label, colour: colours[index] }));
}

export function sampleCounts(group) {
  const { names, counts } = run.value.samples;
  return names.map((_, sample) => sum(group.leaves.map((leaf) => counts[leaf][sample])));
}

const quality = awaited(async () => {
  const { groups } = cut.value;
  return { groups, measures: await qualityOf(groups) };
});

const tables = () => [run.value.samples?.table, ...run.value.tables].filter(Boolean);

export const prepareQuality = () => [quality.value, tables().map((each) => rowsOf(each).value)];

export function qualityTab(room) {
  return [
    fates,
    () => boxes(room()),
    () => run.value.samples && composition(room()),
    () => tables().map((each) => packedTable(each)),
  ];
}

function fates() {
  const { input, fates: counts } = run.value;
  const doubtful = new Map(counts).get(LOW_SCORE);
  const outcomes = counts
    .filter(([fate]) => fate !== LOW_SCORE)
    .map(([fate, count]) => [whole(count), fate]);
  const files = input.paths.length ? ` of ${input.paths.join(", ")}` : "";
  return h(
    "section",
    statistics([
      [whole(input.genes), "genes read"],
      [whole(input.cells), "cells read"],
      ...outcomes,
    ]),
    doubtful &&
      hint(
        `${whole(doubtful)} of the cells in clusters fit theirs less surely. None was removed for that.`,
      ),
    hint(
      `Values came from ${input.layer ?? "several layers"}${files}, on the scale “${input.scale}” (${input.scale_reason}).`,
    ),
  );
}

function boxes(width) {
  if (quality.error) return failure(quality.error);
  if (!quality.value) return null;
  const { groups, measures } = quality.value;
  if (!measures.length) return hint("This run recorded no measures of the cells' quality.");
  const caption = "Boxes show the median and quartiles, and whiskers the 5th and 95th percentiles.";
  return figure("Quality by group", boxPlots(asRows(groups), measures, width), { caption });
}

function composition(width) {
  const { key, names } = run.value.samples;
  const rows = asRows(cut.value.groups);
  const counts = cut.value.groups.map(sampleCounts);
  const save = () =>
    saveTable(
      "samples by group",
      ["group", ...names],
      rows.map((row, n) => [row.label, ...counts[n]]),
    );
  return figure("Samples by group", stackedBars(rows, counts, sampleParts(), width), {
    caption: `The share of each group's cells that comes from each value of ${key}.`,
    tools: button("TSV", save, { look: "quiet.on-screen", "aria-label": "Save the counts as TSV" }),
  });
}

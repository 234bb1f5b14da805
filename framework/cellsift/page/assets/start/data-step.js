// Choosing the input and the metadata, and what `cellsift inspect` finds in them.

import { h } from "cellsift/lib/dom.js";
import { whole } from "cellsift/lib/format.js";
import {
  button,
  failure,
  field,
  hint,
  notice,
  option,
  statistics,
  waiting,
} from "cellsift/parts/controls.js";
import { table } from "cellsift/parts/table.js";
import { pickFiles } from "cellsift/start/file-picker.js";
import { changeFiles, inputs, inspection, layer, metadata, scale } from "cellsift/start/state.js";

const SCALES = ["counts", "linear", "log2", "ln"];

export function dataStep() {
  const addInputs = (paths) => changeFiles(inputs, [...new Set([...inputs.value, ...paths])]);
  const removeInput = (path) =>
    changeFiles(
      inputs,
      inputs.value.filter((other) => other !== path),
    );
  const pickInputs = () => pickFiles({ title: "Choose the data", wants: "any", onPick: addInputs });
  const pickMetadata = () =>
    pickFiles({
      title: "Choose the metadata",
      wants: "file",
      onPick: ([path]) => changeFiles(metadata, path),
    });
  return [
    hint(
      "Cell Ranger folders, h5ad, rds or loom files, tables, or a sheet of samples. The files stay on this machine.",
    ),
    h("ul.files", () => [
      inputs.value.map((path) => chosenFile("Input", path, () => removeInput(path))),
      metadata.value && chosenFile("Metadata", metadata.value, () => changeFiles(metadata, null)),
    ]),
    h(
      ".actions",
      button("Add data…", pickInputs, { look: "primary" }),
      button("Add metadata…", pickMetadata),
    ),
    findings,
    h(
      "details",
      { hidden: () => !inputs.value.length },
      h("summary", "How it is read"),
      readingOptions(),
    ),
  ];
}

function chosenFile(role, path, remove) {
  return h(
    "li",
    h("span.label", role),
    h("code", path),
    button("×", remove, { look: "quiet", "aria-label": `Remove ${path}` }),
  );
}

function findings() {
  if (!inputs.value.length) return null;
  if (inspection.pending) return waiting("Reading the data…");
  if (inspection.error) return failure(inspection.error);
  const { cells, genes, genesPerCell, species, sampleCount, samples, columns, notices } =
    inspection.value;
  const headings = { name: "Column", count: "Values", examples: "Such as", missing: "Missing" };
  return [
    statistics([
      [whole(cells), "cells"],
      [whole(genes), "genes"],
      [whole(genesPerCell), "genes in the median cell"],
      [whole(sampleCount || 1), sampleCount > 1 ? "samples" : "sample"],
      [species ?? "unknown", "species"],
    ]),
    sampleCount > 1 && hint(`Samples: ${samples}`),
    notices.map(notice),
    columns.length > 0 &&
      table({
        title: "What is known of the cells",
        columns: Object.entries(headings).map(([name, title]) => ({ name, title })),
        rows: columns.map((column) => Object.keys(headings).map((name) => column[name])),
        firstRows: 6,
      }),
  ];
}

function readingOptions() {
  const setting = (chosen) => ({ onchange: (event) => (chosen.value = event.target.value.trim()) });
  return [
    () =>
      inspection.value &&
      h("pre", [inspection.value.description, ...inspection.value.decisions].join("\n")),
    h(
      ".fields",
      field(
        "Scale",
        h(
          "select",
          setting(scale),
          option("", "Judge it from the values"),
          SCALES.map((name) => option(name)),
        ),
      ),
      field("Layer", h("input", { ...setting(layer), placeholder: "Wherever the counts are" })),
    ),
  ];
}

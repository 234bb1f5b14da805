// What the user has chosen for a new run, and what the server makes of it.

import { post } from "cellsift/data/server.js";
import { awaited, signal } from "cellsift/lib/signals.js";

// The recipes, the stages' declarations and the folders, from the server.
export const choices = signal(null);

export const inputs = signal([]);
export const metadata = signal(null);
export const scale = signal("");
export const layer = signal("");
export const sampleKey = signal("");
export const batchKey = signal("");
export const recipe = signal("");
export const seed = signal("0");
export const output = signal("");

// As `--set` takes them.
export const settings = signal({});

function reading() {
  return {
    inputs: inputs.value,
    metadata: metadata.value,
    sample_key: sampleKey.value || null,
    scale: scale.value || null,
    layer: layer.value || null,
  };
}

export function request() {
  return {
    ...reading(),
    recipe: recipe.value,
    settings: settings.value,
    batch_key: batchKey.value || null,
    seed: Math.trunc(Number(seed.value)) || 0,
    output: output.value,
  };
}

export const inspection = awaited(async () =>
  inputs.value.length ? post("start/inspect", reading()) : null,
);

// The recipe's steps and values, and the equivalent command.
export const plan = awaited(() => post("start/plan", request()));

// Columns that were chosen for other files may not be in these.
export function changeFiles(files, value) {
  files.value = value;
  sampleKey.value = "";
  batchKey.value = "";
}

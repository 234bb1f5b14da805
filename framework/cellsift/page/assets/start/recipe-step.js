// Choosing the recipe, and the columns of batches and samples.

import { h } from "cellsift/lib/dom.js";
import { failure, field, notice, option } from "cellsift/parts/controls.js";
import { recipeForm } from "cellsift/start/recipe-form.js";
import {
  batchKey,
  choices,
  inspection,
  plan,
  recipe,
  sampleKey,
  seed,
  settings,
} from "cellsift/start/state.js";

const MOST_BATCHES = 1000;

export function recipeStep() {
  const { recipes } = choices.value;
  function onchange(event) {
    recipe.value = event.target.value;
    settings.value = {};
  }
  const description = () => recipes.find(({ name }) => name === recipe.value).description;
  return [
    field(
      "Recipe",
      h(
        "select",
        { onchange },
        recipes.map(({ name }) => option(name)),
      ),
      description,
    ),
    h(
      ".fields",
      () =>
        columnMenu(
          "Batch column",
          batchKey,
          "None",
          "Differences between its values are removed, so that a type is one cluster in all.",
        ),
      () =>
        columnMenu(
          "Sample column",
          sampleKey,
          "The usual one",
          "Clusters are described by their share of each.",
        ),
    ),
    batchWarning,
    h(
      "details",
      h("summary", "Steps and parameters"),
      recipeForm(),
      field(
        "Seed",
        h("input", {
          type: "number",
          min: 0,
          value: "0",
          onchange: (event) => (seed.value = event.target.value),
        }),
      ),
    ),
    () => plan.error && failure(plan.error),
  ];
}

function columnMenu(label, chosen, fallback, hint) {
  const columns = (inspection.value?.columns ?? []).filter(
    ({ count }) => count > 1 && count <= MOST_BATCHES,
  );
  const attributes = {
    "data-key": label,
    value: () => chosen.value,
    onchange: (event) => (chosen.value = event.target.value),
  };
  const options = columns.map(({ name, count }) => option(name, `${name} (${count} values)`));
  return field(label, h("select", attributes, option("", fallback), options), hint);
}

function batchWarning() {
  const integrates = plan.value?.steps.some(
    ({ kind, stages }) => kind === "integrate" && stages.length,
  );
  return (
    Boolean(batchKey.value) &&
    integrates === false &&
    notice(
      "This recipe removes no batches as it stands. Choose a stage for its integrate step, under Steps and parameters.",
    )
  );
}

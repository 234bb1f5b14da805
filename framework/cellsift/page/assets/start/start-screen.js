// From files to a running recipe, on one page.

import { addressOfRun, get, post } from "cellsift/data/server.js";
import { h } from "cellsift/lib/dom.js";
import { signal } from "cellsift/lib/signals.js";
import { banner, button, copyButton, failure, field, hint } from "cellsift/parts/controls.js";
import { dataStep } from "cellsift/start/data-step.js";
import { pickFiles } from "cellsift/start/file-picker.js";
import { follow, job, progressCard } from "cellsift/start/progress.js";
import { recipeStep } from "cellsift/start/recipe-step.js";
import {
  choices,
  inputs,
  inspection,
  output,
  plan,
  recipe,
  request,
} from "cellsift/start/state.js";

export async function startScreen() {
  const [offered, progress] = await Promise.all([get("start/choices"), get("start/progress")]);
  choices.value = offered;
  recipe.value = offered.recipes[0].name;
  output.value = offered.output;
  if (progress?.state === "running") follow(progress);
  document.title = "New run · cellsift";

  const openRun = () =>
    pickFiles({
      title: "Open a run",
      wants: "run",
      onPick: ([path]) => location.assign(addressOfRun(path)),
    });
  return h(
    ".screen",
    banner(
      "New run",
      "Find the cell populations in your data",
      h(".actions", button("Open a run…", openRun)),
    ),
    h(
      "main.start",
      h(
        ".steps",
        { hidden: () => Boolean(job.value) },
        step(1, "Data", dataStep()),
        step(2, "Recipe", recipeStep()),
        step(3, "Run", runStep()),
      ),
      progressCard(),
    ),
  );
}

function step(number, title, contents) {
  return h("section.card", h("h2", h("span.badge", String(number)), title), contents);
}

function runStep() {
  const refusal = signal(null);
  const isReady = () => inputs.value.length > 0 && !inspection.error && !plan.error;
  let isStarting = false;
  async function start() {
    if (isStarting) return;
    [isStarting, refusal.value] = [true, null];
    await post("start/run", request()).then(follow, (error) => (refusal.value = error));
    isStarting = false;
  }
  const oninput = (event) => (output.value = event.target.value);
  const command = () =>
    plan.value && [
      h(".heading", h("h3", "The same on the command line"), copyButton(plan.value.command)),
      h("pre", plan.value.command),
    ];
  return [
    field(
      "Folder for the results",
      h("input", { value: () => output.value, spellcheck: "false", oninput }),
    ),
    () => (inputs.value.length ? command() : hint("Choose the data first.")),
    () => refusal.value && failure(refusal.value),
    h(".actions", button("Run", start, { look: "primary.large", disabled: () => !isReady() })),
  ];
}

// A run in progress. When it has finished, the page opens it.

import { addressOfRun, get, post } from "cellsift/data/server.js";
import { h } from "cellsift/lib/dom.js";
import { signal } from "cellsift/lib/signals.js";
import { failure, hint, waiting } from "cellsift/parts/controls.js";

const POLL_MILLISECONDS = 300;
const TITLES = {
  running: "Running",
  finished: "Opening the result",
  failed: "The run stopped",
  cancelled: "Cancelled",
};

export const job = signal(null);

export async function follow(progress) {
  job.value = progress;
  while (job.value?.state === "running") {
    await new Promise((resume) => setTimeout(resume, POLL_MILLISECONDS));
    job.value = await get("start/progress").catch(({ message }) => ({
      ...job.value,
      state: "failed",
      error: message,
    }));
  }
  if (job.value?.state === "finished") location.assign(addressOfRun(job.value.output));
}

export function progressCard() {
  const isRunning = () => job.value?.state === "running";
  const leave = () => (isRunning() ? post("start/cancel") : (job.value = null));
  return h(
    "section.card",
    { hidden: () => !job.value },
    () => job.value && report(job.value),
    h(
      ".actions",
      h("button.plain", { type: "button", onclick: leave }, () =>
        isRunning() ? "Cancel" : "Back to the form",
      ),
    ),
  );
}

function report({ state, command, steps, now, error }) {
  const line = ({ step, stage, seconds, cached }) =>
    h(
      "li",
      h("b", step),
      h("span", stage),
      h("span.hint", cached ? "cached" : `${seconds.toFixed(1)} s`),
    );
  return [
    h("h2", TITLES[state]),
    h("pre", command),
    h("ol.progress", steps.map(line)),
    state === "running" && waiting(now),
    state === "cancelled" &&
      hint("Run it again with the same folder, and it resumes from the finished steps."),
    error && failure({ message: error }),
  ];
}

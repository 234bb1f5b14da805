// Renaming, merging, splitting and dropping. The server keeps the edits, and `curate` applies them.

import { addressOfRun, post } from "cellsift/data/server.js";
import { h } from "cellsift/lib/dom.js";
import { counted } from "cellsift/lib/format.js";
import { signal } from "cellsift/lib/signals.js";
import { button, failure, waiting } from "cellsift/parts/controls.js";
import { askForText } from "cellsift/parts/dialog.js";
import { cellCodes, cut, run, selectGroups, showRun } from "cellsift/run/state.js";

const PROGRESS = {
  merge: "Merging, and finding the new markers…",
  split: "Clustering these cells afresh…",
  drop: "Dropping the cells, and finding the new markers…",
  undo: "Undoing…",
};

// Empty, or with one of `progress`, `error` and `done`.
const status = signal({});

export const canEdit = () => Boolean(run.value.editing) && !run.value.editing.obstacle;

const edits = () => run.value.editing.edits;
const send = (path, body) => post(`run/${path}`, { revision: run.value.editing.revision, ...body });

async function change(progress, path, body) {
  if (status.value.progress) return;
  const known = run.value.notices;
  status.value = { progress };
  try {
    await showRun(await send(path, body));
    const news = run.value.notices.filter((each) => !known.includes(each));
    status.value = {
      done: [`Now ${counted(run.value.clusters.length, "cluster")}.`, ...news].join(" "),
    };
    if (!news.length) fadeStatus();
  } catch (error) {
    status.value = { error };
  }
}

function fadeStatus() {
  const shown = status.value;
  setTimeout(() => status.value === shown && (status.value = {}), 4000);
}

// Afterwards, what the groups have become is selected.
export async function edit(action, groups) {
  const [before, edited] = [run.value, cellCodes(groups)];
  await change(PROGRESS[action], "edit", { action, groups: groups.map((group) => group.index) });
  if (run.value === before) return;
  const { clusters } = run.value;
  const heirs = new Set(cellCodes(clusters).filter((_, cell) => edited[cell]));
  selectGroups(clusters.filter((_, index) => heirs.has(index + 1)));
}

const undo = () => edits().length > 0 && change(PROGRESS.undo, "undo");

function rename(group) {
  askForText({
    title: "Rename",
    label: "Name",
    value: group.name,
    action: "Rename",
    progress: "Renaming…",
    submit: async (name) =>
      showRun(await send("edit", { action: "rename", groups: [group.index], name })),
  });
}

export function editButtons(group) {
  if (!canEdit()) return null;
  const { clusters, cuts, hasLevels } = run.value;
  const isCluster = clusters.includes(group);
  const isOfALevel = hasLevels && cuts.some((each) => each.groups.includes(group));
  const parts = clusters.filter((cluster) => group.holds(cluster));
  return [
    (isCluster || isOfALevel) && button("Rename", () => rename(group)),
    isCluster && button("Split", () => edit("split", [group])),
    parts.length > 1 && button("Merge", () => edit("merge", parts)),
    group.parent && button("Drop", () => edit("drop", [group])),
  ];
}

function saveAsRun(title, explanation, value, path, body = {}) {
  async function submit(output) {
    const saved = await send(path, { output, ...body });
    location.assign(addressOfRun(saved.run));
  }
  askForText({
    title,
    explanation,
    label: "New folder",
    value,
    action: "Save",
    progress: "Writing the run and its report…",
    submit,
  });
}

function inWords(stored) {
  const [[action, what]] = Object.entries(stored);
  const words =
    action === "rename" ? Object.entries(what).map((pair) => pair.join(" to ")) : [what].flat();
  return `${action} ${words.join(", ")}`;
}

function saveEdits() {
  const explanation = [
    h(
      "p",
      "This run stays as it is. The new one gets these edits in edits.yaml, which cellsift curate can replay.",
    ),
    h(
      "ol.edits",
      edits().map((each) => h("li", inWords(each))),
    ),
  ];
  saveAsRun("Save as a new run", explanation, run.value.outputs.curated, "save");
}

export function saveCut() {
  const { level, groups } = cut.value;
  const explanation = h(
    "p",
    `The new run has these ${groups.length} groups as its clusters, each with its markers and name, ready to edit.`,
  );
  saveAsRun(
    "Use this cut",
    explanation,
    run.value.outputs.cut,
    "cut",
    level ? { level } : { clusters: groups.length },
  );
}

export function editControls() {
  addEventListener("keydown", (event) => {
    const isUndo =
      event.key === "z" &&
      (event.ctrlKey || event.metaKey) &&
      !event.target.closest("input, dialog");
    if (isUndo && canEdit()) undo();
  });
  return h(".actions.on-screen", () => [
    h("a.quiet", { href: addressOfRun("") }, "New run"),
    canEdit() && [
      button("Undo", undo, { "aria-disabled": !edits().length }),
      button(edits().length ? `Save ${counted(edits().length, "edit")}` : "Save", saveEdits, {
        look: "primary",
        disabled: !edits().length,
      }),
    ],
  ]);
}

export function editStatus() {
  const { progress, error, done } = status.value;
  const dismiss = button("×", () => (status.value = {}), {
    look: "quiet",
    "aria-label": "Dismiss",
  });
  if (progress) return h(".toast", waiting(progress));
  return (
    (error || done) &&
    h(".toast", error ? failure(error) : h("p", { role: "status" }, done), dismiss)
  );
}

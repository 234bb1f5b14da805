// Choosing files on the server's machine, which over a tunnel is not the browser's.

import { get } from "cellsift/data/server.js";
import { h, keptFilled, withArrowKeys } from "cellsift/lib/dom.js";
import { fileSize, whole } from "cellsift/lib/format.js";
import { awaited, signal } from "cellsift/lib/signals.js";
import { button, failure, hint } from "cellsift/parts/controls.js";
import { openDialog } from "cellsift/parts/dialog.js";
import { choices } from "cellsift/start/state.js";

const folder = signal(null);

// `wants` is "any" for several files or folders, "file" for one file, or "run" for one run's folder.
export function pickFiles({ title, wants, onPick }) {
  const { roots } = choices.value;
  const ticked = signal([]);
  const listing = awaited(() => get("start/folder", { path: folder.value ?? roots[0] }));
  const canPick = ({ isFolder, isRun }) => ({ any: !isRun, file: !isFolder, run: isRun })[wants];

  function finish(paths) {
    dialog.close();
    onPick(paths);
  }

  function tick(path) {
    const others = ticked.value.filter((other) => other !== path);
    ticked.value = ticked.value.includes(path)
      ? others
      : [...(wants === "any" ? others : []), path];
  }

  function row(entry, place) {
    const { name, path, isFolder, isRun, bytes } = entry;
    const opens = isFolder && !isRun;
    const box = { type: "checkbox", "aria-label": `Choose ${name}`, disabled: !canPick(entry) };
    const onclick = () => (opens ? (folder.value = path) : tick(path));
    return h(
      "li",
      h("input", {
        ...box,
        checked: () => ticked.value.includes(path),
        onchange: () => tick(path),
      }),
      h(
        opens ? "button.folder" : "button.file",
        {
          type: "button",
          "data-key": `entry ${place}`,
          disabled: !opens && !canPick(entry),
          onclick,
        },
        name,
      ),
      h("span.hint", isRun ? "a run" : bytes !== null && fileSize(bytes)),
    );
  }

  function rows() {
    if (listing.error) return failure(listing.error);
    if (!listing.value) return null;
    const { entries, unlisted } = listing.value;
    return [
      entries.map(row),
      !entries.length && hint("This folder is empty."),
      unlisted > 0 && hint(`and ${whole(unlisted)} more`),
    ];
  }

  const goUp = () => listing.value?.parent && (folder.value = listing.value.parent);
  const onchange = (event) => (folder.value = event.target.value);
  const dialog = openDialog(
    title,
    h(
      ".toolbar",
      button("↑ Up", goUp, { "aria-disabled": () => !listing.value?.parent }),
      h("input.wide", {
        "aria-label": "Folder",
        spellcheck: "false",
        value: () => listing.value?.path ?? folder.value ?? "",
        onchange,
      }),
    ),
    roots.length > 1 &&
      h(
        ".toolbar",
        roots.map((root) => button(root, () => (folder.value = root), { look: "quiet" })),
      ),
    withArrowKeys(keptFilled(h("ul.picker"), rows), "input:enabled"),
    hint(
      "Only the folders that cellsift view was started with are open to it. --folder adds others.",
    ),
    h(
      ".actions",
      button("Cancel", () => dialog.close()),
      wants === "any" &&
        button("Use this folder", () => finish([listing.value.path]), {
          disabled: () => !listing.value,
        }),
      button("Choose", () => finish(ticked.value), {
        look: "primary",
        disabled: () => !ticked.value.length,
      }),
    ),
  );
}

import { h } from "cellsift/lib/dom.js";
import { signal } from "cellsift/lib/signals.js";
import { button, failure, field, waiting } from "cellsift/parts/controls.js";

// It leaves the page when it closes, and the focus returns to where it was.
export function openDialog(title, ...contents) {
  const origin = document.activeElement;
  const dialog = h("dialog", { "aria-label": title }, h("h2", title), contents);
  dialog.addEventListener("close", () => {
    dialog.remove();
    const heir = document.querySelector(`[data-key="${CSS.escape(origin.dataset.key ?? "")}"]`);
    (origin.isConnected ? origin : heir)?.focus();
  });
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

// Asks for one line of text. It stays open, with the reason, if `submit` fails.
export function askForText({ title, explanation, label, value, action, progress, submit }) {
  const outcome = signal({});
  const input = h("input", { value, required: true, autofocus: true, spellcheck: "false" });
  async function onsubmit(event) {
    event.preventDefault();
    if (outcome.value.pending) return;
    outcome.value = { pending: true };
    try {
      await submit(input.value);
      dialog.close();
    } catch (error) {
      outcome.value = { error };
    }
  }
  const dialog = openDialog(
    title,
    h(
      "form",
      { onsubmit },
      explanation,
      field(label, input),
      () => outcome.value.pending && waiting(progress),
      () => outcome.value.error && failure(outcome.value.error),
      h(
        ".actions",
        button("Cancel", () => dialog.close()),
        h("button.primary", action),
      ),
    ),
  );
  input.select();
}

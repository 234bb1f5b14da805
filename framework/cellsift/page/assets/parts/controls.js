// Small parts that every screen uses.

import { h } from "cellsift/lib/dom.js";
import { asSentence } from "cellsift/lib/format.js";
import { signal } from "cellsift/lib/signals.js";

export function button(label, onclick, { look = "plain", ...attributes } = {}) {
  return h(`button.${look}`, { type: "button", "data-key": label, onclick, ...attributes }, label);
}

// Buttons that set the signal `chosen`. An option is a text, or a `label` with its `value`.
export function choiceButtons(label, options, chosen, look = "segments") {
  function one(each) {
    const value = each.value ?? each;
    const isPressed = () => chosen.value === value;
    return button(each.label ?? each, () => (chosen.value = value), { "aria-pressed": isPressed });
  }
  return h(`.${look}`, { role: "group", "aria-label": label }, options.map(one));
}

export function option(value, label = value) {
  return h("option", { value: String(value) }, label);
}

export function field(label, control, hint) {
  return h("label.field", h("span", label), control, hint && h("small", hint));
}

export const swatch = (colour) => h("span.swatch", { style: `background: ${colour}` });
export const hint = (...contents) => h("p.hint", ...contents);
export const notice = (text) => h("p.notice", text);
export const waiting = (text) => h("p.waiting", { role: "status" }, text);
export const failure = (error) => h("p.failure", { role: "alert" }, asSentence(error.message));

// Pairs of a number and what it counts.
export function statistics(pairs) {
  return h(
    "dl.statistics",
    pairs.map(([number, label]) => h("", h("dd", number), h("dt", label))),
  );
}

export function copyButton(text) {
  const label = signal("Copy");
  async function copy() {
    label.value = await navigator.clipboard.writeText(text).then(
      () => "Copied",
      () => "Select it to copy",
    );
  }
  return h("button.plain.on-screen", { type: "button", onclick: copy }, () => label.value);
}

export function banner(title, subtitle, ...controls) {
  const logo = h("span.logo", { "aria-hidden": true }, h("i"), h("i"), h("i"));
  return h("header.banner", logo, h(".titles", h("h1", title), h("p", subtitle)), controls);
}

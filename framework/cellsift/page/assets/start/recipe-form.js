// A field for every parameter of every step, made from the stages' declarations.

import { h } from "cellsift/lib/dom.js";
import { effect, signal } from "cellsift/lib/signals.js";
import { field, hint, option } from "cellsift/parts/controls.js";
import { choices, plan, recipe, settings } from "cellsift/start/state.js";

// The last form that the server accepted, which stays up while a setting is at fault.
const form = signal(null);
const opened = new Set();

export function recipeForm() {
  effect(() => {
    if (plan.value && !plan.pending) form.value = { ...plan.value, recipe: recipe.value };
  });
  return h(
    ".recipe-form",
    () => form.value?.recipe === recipe.value && form.value.steps.map(stepRow),
  );
}

const valueAt = (key) => settings.value[key] ?? form.value.values[key];

// An empty value takes the setting back. Another stage has other parameters, so theirs go too.
function change(key, value) {
  const kept = Object.entries(settings.value).filter(
    ([other]) => other !== key && !other.startsWith(`${key}.`),
  );
  settings.value = Object.fromEntries(value === "" ? kept : [...kept, [key, value]]);
}

function stepRow({ key, kind, stages, isBlock }) {
  const names = key in settings.value ? [settings.value[key]] : stages;
  const contents = isBlock
    ? h(
        ".fields",
        choices.value.limits.map((limit) => parameterField(key, limit)),
      )
    : [stages.length <= 1 && stageMenu("Stage", key, kind), stageFields(key, kind, names)];
  const isChanged = Object.keys(settings.value).some(
    (other) => other === key || other.startsWith(`${key}.`),
  );
  const ontoggle = (event) => (event.target.open ? opened.add(key) : opened.delete(key));
  return h(
    "details",
    { open: opened.has(key), ontoggle },
    h(
      "summary",
      { "data-key": `step ${key}` },
      h("b", key),
      h("span", isBlock ? "repeats the steps that follow" : names.join(", ") || "none"),
      isChanged && h("span.badge", "changed"),
    ),
    contents,
  );
}

function menu(attributes, values) {
  const options = values.map((value) => option(value));
  return h("select", attributes, options);
}

function stageMenu(label, key, kind, description) {
  const names = ["none", ...Object.keys(choices.value.stages[kind])];
  const attributes = {
    "data-key": key,
    value: valueAt(key) ?? "none",
    onchange: (event) => change(key, event.target.value),
  };
  return field(label, menu(attributes, names), description);
}

// A parameter that several of a step's stages have is set for all of them.
function stageFields(key, kind, names) {
  const declared = names.map((name) => choices.value.stages[kind][name]).filter(Boolean);
  const parameters = new Map(
    declared.flatMap((stage) => stage.parameters).map((each) => [each.name, each]),
  );
  return [
    declared.map((stage) => hint(stage.summary)),
    h(
      ".fields",
      [...parameters.values()].map((parameter) => parameterField(key, parameter)),
    ),
  ];
}

function parameterField(
  stepKey,
  { name, kind, description, allowed, choices: values, default: usual },
) {
  const key = `${stepKey}.${name}`;
  if (kind)
    return h(
      ".inner",
      stageMenu(name, key, kind, description),
      stageFields(key, kind, [valueAt(key)]),
    );
  const attributes = {
    "data-key": key,
    value: valueAt(key) ?? "",
    onchange: (event) => change(key, event.target.value.trim()),
  };
  if (values) return field(name, menu(attributes, values), description);
  const input = h("input", { ...attributes, placeholder: usual, spellcheck: "false" });
  return field(name, input, [description, allowed && `(${allowed})`].filter(Boolean).join(" "));
}

// A box that suggests genes as their names are typed.

import { catalogue } from "cellsift/data/catalogue.js";
import { h, keptFilled } from "cellsift/lib/dom.js";
import { clamp } from "cellsift/lib/numbers.js";
import { signal } from "cellsift/lib/signals.js";
import { colourBy, showGene } from "cellsift/run/state.js";

const SUGGESTIONS = 8;

export function geneSearch() {
  const suggestions = signal([]);
  const active = signal(-1);

  function offer(genes) {
    suggestions.value = genes;
    active.value = -1;
  }

  function choose(name) {
    offer([]);
    if (name.trim()) showGene(name);
    else colourBy.value = { kind: "clusters" };
    input.select();
  }

  async function oninput() {
    const [typed, choice] = [input.value, colourBy.value];
    const { suggest } = await catalogue();
    if (input.value === typed && colourBy.value === choice) offer(suggest(typed, SUGGESTIONS));
  }

  function onkeydown(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) active.value = clamp(active.value + step, -1, suggestions.value.length - 1);
    else if (event.key === "Enter") choose(suggestions.value[active.value]?.name ?? input.value);
    else if (event.key === "Escape") offer([]);
    else return;
    event.preventDefault();
  }

  function suggestion({ name, alias }, index) {
    function onpointerdown(event) {
      event.preventDefault(); // the box keeps the focus
      choose(name);
    }
    const attributes = {
      role: "option",
      id: `suggestion-${index}`,
      "aria-selected": () => active.value === index,
      onpointerdown,
    };
    return h("li", attributes, h("i", name), alias && h("span.hint", ` also ${alias}`));
  }

  const input = h("input", {
    role: "combobox",
    placeholder: "Gene, such as CD14",
    spellcheck: "false",
    autocomplete: "off",
    "aria-label": "Gene",
    "aria-controls": "suggestions",
    "aria-expanded": () => suggestions.value.length > 0,
    "aria-activedescendant": () => (active.value < 0 ? null : `suggestion-${active.value}`),
    value: () => colourBy.value.name ?? "",
    onfocus: catalogue,
    onblur: () => offer([]),
    oninput,
    onkeydown,
  });
  const list = h("ul", { id: "suggestions", role: "listbox", "aria-label": "Genes" });
  return h(
    ".gene-search",
    input,
    keptFilled(list, () => suggestions.value.map(suggestion)),
  );
}

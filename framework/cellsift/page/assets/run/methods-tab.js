// The methods paragraph, and the record of the run.

import { h } from "cellsift/lib/dom.js";
import { copyButton, notice } from "cellsift/parts/controls.js";
import { packedTable, rowsOf } from "cellsift/parts/table.js";
import { run } from "cellsift/run/state.js";

export const prepareMethods = () => rowsOf(run.value.steps).value;

export function methodsTab() {
  const {
    methods: { paragraph, references },
    notices,
    steps,
    recipeText,
  } = run.value;
  const whole = [paragraph, "", ...references.map((work, index) => `[${index + 1}] ${work}`)].join(
    "\n",
  );
  return h(
    ".prose",
    h(
      "section",
      h(".heading", h("h3", "Methods"), copyButton(whole)),
      h("p.paragraph", paragraph),
      h(
        "ol.hint",
        references.map((work) => h("li", work)),
      ),
    ),
    notices.length > 0 && h("section", h("h3", "Notices"), notices.map(notice)),
    packedTable(steps),
    h("details", h("summary", "The whole recipe"), h("pre", recipeText)),
  );
}

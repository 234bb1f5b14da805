// `cellsift view` starts here.

import { catalogue } from "cellsift/data/catalogue.js";
import { layoutOf } from "cellsift/data/cells.js";
import { addressOfRun, get, runFolder } from "cellsift/data/server.js";
import { h } from "cellsift/lib/dom.js";
import { failure, waiting } from "cellsift/parts/controls.js";
import { explorer } from "cellsift/run/explorer.js";
import { run } from "cellsift/run/state.js";
import { startScreen } from "cellsift/start/start-screen.js";

const splash = h(".splash", waiting("Opening…"));
document.body.append(splash);
try {
  splash.replaceWith(await (runFolder ? explorer() : startScreen()));
  if (run.value) prepareGenes();
} catch (error) {
  splash.replaceChildren(
    failure(error),
    h("a", { href: addressOfRun("") }, "Start or open another run"),
  );
}

// Once the map is there, so that it does not wait. A fault here comes up again when a gene is asked for.
async function prepareGenes() {
  await Promise.allSettled([run.value.hasMap && layoutOf(0)]);
  await Promise.allSettled([catalogue(), !run.value.lack && get("run/matrix")]);
  document.body.dataset.genes = "ready";
}

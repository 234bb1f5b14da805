// Printing cannot wait for data. So what the hidden tabs need is fetched whenever the cut rests.

import { effect, signal } from "cellsift/lib/signals.js";
import { prepareMarkers } from "cellsift/run/markers-tab.js";
import { prepareMethods } from "cellsift/run/methods-tab.js";
import { prepareQuality } from "cellsift/run/quality-tab.js";
import { cut } from "cellsift/run/state.js";

const REST_MILLISECONDS = 1500;

export function keepReadyToPrint() {
  const rested = signal(null);
  effect(() => {
    const present = cut.value;
    setTimeout(() => (rested.value = present), REST_MILLISECONDS);
  });
  effect(() => {
    if (rested.value !== cut.value) return;
    prepareMarkers();
    prepareQuality();
    prepareMethods();
  });
}

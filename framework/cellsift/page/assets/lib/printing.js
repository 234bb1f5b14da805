// A printed page shows every tab, so all must be drawn before the browser lays it out.

import { flush, signal } from "cellsift/lib/signals.js";

export const printing = signal(false);

addEventListener("beforeprint", () => {
  printing.value = true;
  flush();
});

addEventListener("afterprint", () => {
  printing.value = false;
});

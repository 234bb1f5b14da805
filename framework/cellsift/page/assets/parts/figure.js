import { h } from "cellsift/lib/dom.js";
import { savePng, saveSvg, svgText } from "cellsift/lib/files.js";
import { button } from "cellsift/parts/controls.js";

// `text` gives the figure as SVG, when it is asked for.
export function saveButtons(name, text) {
  const saver = (format, save) =>
    button(format, () => save(name, text()), {
      look: "quiet",
      "aria-label": `Save ${name} as ${format}`,
    });
  return h(".saving.on-screen", saver("SVG", saveSvg), saver("PNG", savePng));
}

// A drawing under its title, with the buttons that save it.
export function figure(title, drawing, { name = title, caption, tools } = {}) {
  return h(
    "figure",
    h(
      ".heading",
      h("h3", title),
      tools,
      saveButtons(name, () => svgText(drawing)),
    ),
    caption && h("figcaption.hint", caption),
    h(".drawing", { onscroll: noteScrolling }, drawing),
  );
}

// The style sheet then keeps a wide drawing's labels in sight.
function noteScrolling({ target }) {
  target.style.setProperty("--scrolled-x", `${target.scrollLeft}px`);
  target.style.setProperty("--scrolled-y", `${target.scrollTop}px`);
}

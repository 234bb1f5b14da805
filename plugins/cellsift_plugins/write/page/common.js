const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const PLOT = { displayModeBar: false, responsive: true, showTips: false };
const FONT = { family: "system-ui, sans-serif", size: 12, color: "#1d2530" };

// What is shown. `chosen` holds the highlighted clusters, and `node` one with a UMAP of its own.
const view = { colouring: null, chosen: null, node: null };

const thousands = (number) => number.toLocaleString("en");
const rounded = (number) => thousands(Number(number.toPrecision(3)));

// Children that are strings become text, never markup.
function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Plotly reads tags in its labels.
const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

const swatch = (colour) => element("span", { className: "swatch", style: `background: ${colour}` });

function unpacked(holder, key = "codes") {
  const bytes = () => Uint8Array.from(atob(holder[key]), (letter) => letter.charCodeAt(0));
  const stream = () => new Blob([bytes()]).stream().pipeThrough(new DecompressionStream("deflate"));
  holder.unpacked ??= new Response(stream()).arrayBuffer().then((buffer) => new Uint16Array(buffer));
  return holder.unpacked;
}

// Plots further down wait until they are scrolled to, so that the page opens at once.
function whenSeen(target, draw) {
  const watcher = new IntersectionObserver((entries) => {
    if (!entries.some((entry) => entry.isIntersecting)) return;
    watcher.disconnect();
    draw();
  });
  watcher.observe(target);
}

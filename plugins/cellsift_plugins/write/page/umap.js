// Plotly gives the zoom and the labels. The cells are painted into its background image, which is
// quick for 100,000 of them and, unlike its own large scatter plots, needs no WebGL.
const FADED = [226, 229, 233];
const MISSING = [170, 170, 170];
const byCluster = { name: "Cluster", colours: data.clusters.map((cluster) => cluster.colour) };
const channels = (hex) => [1, 3, 5].map((start) => parseInt(hex.slice(start, start + 2), 16));
let zoom = null;
let painted = null;
let drawing = Promise.resolve();

function redraw() {
  if (!data.cells.count) return drawing;
  byId("umap").ariaBusy = "true";
  const latest = drawing.then(drawUmap).then(() => {
    if (drawing === latest) byId("umap").ariaBusy = null;
  });
  return (drawing = latest);
}

async function drawUmap() {
  const plot = byId("umap");
  const { colouring, chosen, node } = view;
  const clusters = await unpacked(data.cells, "cluster");
  const layout = data.cells.layouts[node ? node.place[0] : 0];
  const [x, y] = await Promise.all(layout.map((axis) => unpacked(axis)));
  const codes = colouring === byCluster ? clusters.map((n) => n + 1) : await unpacked(colouring);
  const colours = [MISSING, ...(colouring.colours?.map(channels) ?? data.ramp)];
  if (colouring.scale) colours[1] = [208, 212, 218]; // a gene that was not detected

  const inside = node && new Set(node.under);
  const cells = [...codes.keys()].filter((cell) => x[cell] && (!inside || inside.has(clusters[cell])));
  const lit = (cell) => !chosen || chosen.has(clusters[cell]);
  const front = cells.filter(lit);
  if (colouring.scale) front.sort((a, b) => codes[a] - codes[b]);

  const [left, right] = zoom?.x ?? extent(cells, x);
  const [bottom, top] = zoom?.y ?? extent(cells, y);
  const ratio = Math.max(2, devicePixelRatio);
  const [width, height] = [plot.clientWidth, plot.clientHeight].map((side) => Math.round(side * ratio));
  const image = new ImageData(width, height);
  const pixels = new Uint32Array(image.data.buffer);
  const owners = new Int32Array(width * height).fill(-1);
  const radius = ratio * Math.min(4, Math.max(0.8, 110 / Math.sqrt(cells.length))) * (zoom ? 1.5 : 1);
  const disc = discOffsets(radius, width);
  const paint = (cell, [red, green, blue]) => {
    const column = Math.round(((x[cell] - left) / (right - left)) * width);
    const row = Math.round(((top - y[cell]) / (top - bottom)) * height);
    if (Math.min(column, row, width - 1 - column, height - 1 - row) < radius) return;
    for (const offset of disc) {
      pixels[row * width + column + offset] = (255 << 24) | (blue << 16) | (green << 8) | red;
      owners[row * width + column + offset] = cell;
    }
  };
  for (const cell of cells) if (!lit(cell)) paint(cell, FADED);
  for (const cell of front) paint(cell, colours[codes[cell]]);
  const canvas = element("canvas", { width, height });
  canvas.getContext("2d", { willReadFrequently: true }).putImageData(image, 0, 0);
  painted = { owners, width, ratio, clusters, codes, colouring };

  const background = { source: canvas.toDataURL(), xref: "x", yref: "y", sizing: "stretch" };
  await Plotly.react(plot, [{ x: [], y: [] }], {
    margin: { l: 0, r: 0, t: 0, b: 0 },
    font: FONT,
    xaxis: { visible: false, range: [left, right] },
    yaxis: { visible: false, range: [bottom, top] },
    images: [{ ...background, x: left, y: top, sizex: right - left, sizey: top - bottom }],
    annotations: colouring === byCluster ? clusterLabels(front, clusters, x, y, [left, right], [bottom, top]) : [],
  }, { ...PLOT, doubleClick: false });
  drawLegend(colouring, cells.length);
  byId("reset").hidden = !(chosen || zoom || node);
}

function discOffsets(radius, width) {
  const steps = [...Array(2 * Math.floor(radius) + 1).keys()].map((n) => n - Math.floor(radius));
  return steps.flatMap((down) =>
    steps.filter((across) => Math.hypot(across, down) <= radius).map((across) => down * width + across));
}

function extent(cells, values) {
  const low = cells.reduce((least, cell) => Math.min(least, values[cell]), Infinity);
  const high = cells.reduce((most, cell) => Math.max(most, values[cell]), 0);
  const margin = 0.04 * (high - low) + 1;
  return cells.length ? [low - margin, high + margin] : [0, 1];
}

// Numbers at the clusters' medians. Where two would collide, the larger cluster's is kept.
function clusterLabels(cells, clusters, x, y, across, up) {
  const members = data.clusters.map(() => []);
  for (const cell of cells) members[clusters[cell]].push(cell);
  const median = (own, values) => Uint16Array.from(own, (cell) => values[cell]).sort()[own.length >> 1];
  const within = (value, [low, high]) => value > low && value < high;
  const close = (a, b, [low, high]) => Math.abs(a - b) < 0.033 * (high - low);
  const labels = [];
  members.forEach((own, cluster) => {
    const label = { text: `<b>${cluster}</b>`, x: median(own, x), y: median(own, y) };
    const covered = own.filter((cell) => close(x[cell], label.x, across) && close(y[cell], label.y, up));
    if (covered.length > 0.8 * own.length) label.yshift = 16; // above a cluster that it would hide
    const collides = labels.some((other) => close(other.x, label.x, across) && close(other.y, label.y, up));
    if (within(label.x, across) && within(label.y, up) && !collides) labels.push(label);
  });
  return labels.map((label) => ({ ...label, showarrow: false, bgcolor: "rgba(255,255,255,0.7)", borderpad: 0 }));
}

function drawLegend(colouring, shown) {
  let entries = [];
  if (colouring.levels) {
    entries = colouring.levels.map((level, n) => element("span", {}, swatch(colouring.colours[n]), level));
  } else if (colouring.steps) {
    const stops = data.ramp.map((colour) => `rgb(${colour.slice(0, 3)})`);
    const ramp = element("span", { className: "ramp", style: `background: linear-gradient(90deg, ${stops})` });
    const unit = colouring.scale ? ` (${colouring.scale} expression; grey is none)` : "";
    entries = [rounded(colouring.low), ramp, `${rounded(colouring.high)} · ${colouring.name}${unit}`];
  }
  byId("legend").replaceChildren(...entries);
  const whole = view.node?.cells ?? data.trees.tree[0].cells;
  const share = shown < whole ? `a random ${thousands(shown)} of ` : "";
  const place = view.node ? ` in ${view.node.node}` : "";
  byId("caption").textContent =
    `UMAP of ${share}${thousands(whole)} cells${place}. Drag to zoom; click a cell to highlight its cluster.`;
}

function colourBy(colouring) {
  view.colouring = colouring;
  if (colouring.scale) choose(null); // or the gene would seem to be in the highlighted cells alone
  byId("gene").value = colouring.scale ? colouring.name : "";
  byId("colour").value = [byCluster, ...data.cells.colourings].indexOf(colouring);
  return redraw();
}

const genes = new Map(Object.entries(data.genes).map(([name, gene]) => [name, { ...gene, name }]));

function cellAt(event) {
  const box = byId("umap").getBoundingClientRect();
  const [column, row] = [event.clientX - box.left, event.clientY - box.top].map((n) => Math.round(n * painted.ratio));
  return painted.owners[row * painted.width + column] ?? -1;
}

async function startUmap() {
  const [menu, plot] = [byId("colour"), byId("umap")];
  const colourings = [byCluster, ...data.cells.colourings];
  for (const label of ["Clustering", "Metadata", "Quality"]) {
    const own = colourings.filter((each) => (each.group ?? "Clustering") === label);
    const options = own.map((each) => new Option(each.name, colourings.indexOf(each)));
    if (options.length) menu.append(element("optgroup", { label }, ...options));
  }
  menu.append(element("option", { value: -1, hidden: true }, "Marker"));
  menu.onchange = () => colourBy(colourings[menu.value]);
  byId("genes").append(...[...genes.keys()].sort().map((name) => new Option(name)));
  byId("gene").onchange = ({ target }) => {
    const typed = target.value.trim().toLowerCase();
    const gene = [...genes.values()].find((each) => each.name.toLowerCase() === typed);
    if (gene || !typed) colourBy(gene ?? byCluster);
    else byId("caption").textContent = `${target.value} is not among the markers in this page.`;
  };
  byId("reset").onclick = () => showNode(null);
  await colourBy(byCluster);

  plot.on("plotly_relayout", (change) => {
    const { xaxis, yaxis } = plot.layout;
    if (Object.keys(change).some((key) => key.includes("range"))) zoom = { x: xaxis.range, y: yaxis.range };
    redraw();
  });
  plot.addEventListener("mousemove", (event) => {
    const cell = cellAt(event);
    const level = painted.colouring.levels?.[painted.codes[cell] - 1];
    plot.title = cell < 0 ? "" : [data.clusters[painted.clusters[cell]].name, level].filter(Boolean).join("\n");
  });
  plot.addEventListener("click", (event) => {
    const cell = cellAt(event);
    choose(cell < 0 ? null : [painted.clusters[cell]]);
  });
}

function showNode(node) {
  [view.node, zoom] = [node, null];
  choose(null);
}

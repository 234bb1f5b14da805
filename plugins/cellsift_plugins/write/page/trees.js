const TREE_ROW = 20;

async function drawTree() {
  const name = byId("which-tree").value;
  const nodes = data.trees[name];
  const places = new Map(nodes.map((node) => [node.node, node.place]));
  const leaves = nodes.filter((node) => node.cluster !== null);
  const branches = nodes.filter((node) => node.parent).flatMap(({ parent, place }) => {
    const from = places.get(parent);
    return [from, [from[0], place[1]], place, [null, null]];
  });
  const deepest = Math.max(...nodes.map((node) => node.place[0]));
  const leaders = leaves.flatMap(({ place }) => [place, [deepest * 1.05, place[1]], [null, null]]);
  const through = (points) => ({ x: points.map((point) => point[0]), y: points.map((point) => point[1]) });
  const lines = (points, color) => ({ ...through(points), mode: "lines", line: { color, width: 1 }, hoverinfo: "skip" });
  const shade = (node) => {
    if (data.samples.names.length) return `hsl(215, 15%, ${100 - 90 * (node.simpson ?? 0)}%)`;
    return data.clusters[node.cluster]?.colour ?? "white";
  };
  const dots = {
    ...through(nodes.map((node) => node.place)),
    mode: "markers",
    marker: { size: 11, color: nodes.map(shade), line: { color: "#333", width: 1 } },
    text: nodes.map((node) => plain(`${node.name ?? node.node}: ${thousands(node.cells)} cells`)),
    hoverinfo: "text",
  };
  const bars = data.samples.names.map((sample, n) => ({
    type: "bar",
    orientation: "h",
    xaxis: "x2",
    x: leaves.map((leaf) => data.samples.counts[leaf.cluster][n] / leaf.cells),
    y: leaves.map((leaf) => leaf.place[1]),
    marker: { color: data.samples.colours[n] },
    hovertext: plain(sample),
    hoverinfo: "text",
  }));
  const label = (leaf) => plain(`${leaf.cluster}  ${leaf.name.slice(0, 36)} (${thousands(leaf.cells)})`);
  byId("tree").style.height = `${60 + TREE_ROW * Math.max(leaves.length, 6)}px`;
  const plot = await Plotly.newPlot("tree", [lines(leaders, "#ddd"), lines(branches, "#555"), dots, ...bars], {
    font: FONT,
    margin: { l: 10, r: 10, t: 45, b: 10 },
    showlegend: false,
    barmode: "stack",
    xaxis: {
      title: { text: name === "tree" ? "Tier" : "Distance from the root" },
      side: "top", domain: [0, bars.length ? 0.78 : 1], showgrid: false, zeroline: false, fixedrange: true,
      ...(name === "tree" && { dtick: 1 }),
    },
    xaxis2: { domain: [0.79, 1], range: [0, 1], visible: false, fixedrange: true },
    yaxis: {
      side: "right", anchor: bars.length ? "x2" : "x", range: [leaves.length - 0.4, -0.6],
      tickvals: leaves.map((leaf) => leaf.place[1]), ticktext: leaves.map(label),
      automargin: true, showgrid: false, zeroline: false, fixedrange: true,
    },
  }, PLOT);
  plot.on("plotly_click", ({ points: [point] }) => {
    const node = (point.data.type === "bar" ? leaves : nodes)[point.pointIndex];
    describeNode(node, name);
    choose(node.under);
  });
  describeNode(nodes[0], name);
}

function describeNode(node, tree) {
  const line = (...parts) => element("p", {}, ...parts);
  const cluster = data.clusters[node.cluster];
  const facts = [line(`${thousands(node.cells)} cells` + (cluster ? "." : ` in ${node.under.length} clusters.`))];
  if (node.simpson != null) {
    facts.push(line(`Samples: ${node.samples}, led by ${node.top_sample}. Simpson diversity ${node.simpson.toFixed(2)}.`), sampleMix(node.under));
  }
  if (node.au != null) facts.push(line(`Support: AU ${node.au.toFixed(2)}, BP ${node.bp.toFixed(2)}.`));
  if (cluster?.stop) facts.push(line(`Not split further: ${cluster.stop}.`));
  facts.push(...(cluster ? evidence(cluster) : [line("Markers of its clusters: ", ...geneButtons(sharedMarkers(node)))]));
  if (tree === "tree" && !cluster && node.parent && data.cells.layouts?.[node.place[0]]) {
    const onclick = () => {
      showNode(node);
      byId("answer").scrollIntoView();
    };
    facts.push(element("button", { id: "own-umap", onclick }, "Show its own UMAP"));
  }
  byId("node-title").textContent = node.node;
  byId("node-facts").replaceChildren(...facts);
  const recorded = data.diagnostics[node.node] ?? {};
  drawScan(recorded);
  drawComponents(recorded);
}

// The markers of most of a node's cells.
function sharedMarkers(node) {
  const weights = new Map();
  for (const { markers, cells } of node.under.map((cluster) => data.clusters[cluster])) {
    markers.forEach((gene, rank) => weights.set(gene, (weights.get(gene) ?? 0) + cells / (rank + 3)));
  }
  return [...weights.keys()].sort((a, b) => weights.get(b) - weights.get(a)).slice(0, 12);
}

function nodePlot(id, title, traces, layout) {
  Plotly.purge(id);
  byId(id).hidden = !traces;
  if (!traces) return;
  const common = { font: FONT, margin: { l: 55, r: 55, t: 40, b: 40 }, showlegend: false };
  Plotly.newPlot(id, traces, { ...common, title: { text: title, font: { size: 13 } }, ...layout }, PLOT);
}

function drawScan({ resolution, resolutions, silhouettes, clusters }) {
  const traces = resolutions && [
    { x: resolutions, y: silhouettes, name: "silhouette", mode: "lines+markers", marker: { size: 4 } },
    { x: resolutions, y: clusters, name: "clusters", yaxis: "y2", mode: "lines", line: { color: "#999", shape: "hv" } },
  ];
  nodePlot("scan", `Resolution scan: ${resolution?.toPrecision(2)} was chosen`, traces, {
    xaxis: { title: { text: "Resolution" }, type: "log", dtick: 1 },
    yaxis: { title: { text: "Mean silhouette", font: { color: "#1f77b4" } } },
    yaxis2: { title: { text: "Clusters", font: { color: "#777" } }, overlaying: "y", side: "right", showgrid: false, tickmode: "auto", rangemode: "tozero" },
    shapes: [{ type: "line", x0: resolution, x1: resolution, yref: "paper", y0: 0, y1: 1, line: { dash: "dot", width: 1 } }],
  });
}

function drawComponents({ variances, components = [] }) {
  const x = variances?.map((_, n) => n + 1);
  const traces = x && [{ type: "bar", x, y: variances, marker: { color: x.map((n) => (components.includes(n) ? "#1f77b4" : "#ccc")) } }];
  nodePlot("components", `Principal components: ${components.length} kept`, traces, {
    xaxis: { title: { text: "Component" } },
    yaxis: { title: { text: "Variance" } },
  });
}

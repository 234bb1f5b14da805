startTable();
if (data.cells.count) await startUmap();
whenSeen(byId("quality"), drawQuality);
if (byId("trees")) {
  whenSeen(byId("trees"), drawTree);
  byId("which-tree").onchange = drawTree;
}
document.body.dataset.ready = "true";

"""The `figures` writer."""

from matplotlib.backends.backend_agg import FigureCanvasAgg

import cellsift
from support import QUICK, simulated


def test_each_figure_that_the_run_allows_is_written_and_text_stays_text():
    adata, name = simulated(300, 3), "B (naive), <b>[1]</b> $\\x$"
    adata.obs["sample"] = ["=1+1", "../x", name] * 100
    steps = {
        "taxonomy": "centroid_linkage",
        "embed": {"use": "umap", "epochs": 10},
        "write": "figures",
    }
    result = cellsift.run(adata, {"steps": QUICK["steps"] | steps})
    assert set(result.files) == {
        f"figures/{figure}.{form}"
        for figure in ("umap", "dotplot", "heatmap", "tree", "taxonomy", "composition")
        for form in ("pdf", "png")
    }
    texts = cellsift.pl.composition(result).findobj(lambda each: hasattr(each, "get_text"))
    assert {"=1+1", "../x", name} <= {text.get_text() for text in texts}


def test_labels_do_not_overlap_with_300_clusters():
    settings = {"cluster": "kmeans", "cluster.clusters": 300}
    result = cellsift.run(simulated(1500), QUICK, set=settings)
    for figure in (cellsift.pl.heatmap(result), cellsift.pl.tree(result)):
        renderer = FigureCanvasAgg(figure).get_renderer()
        boxes = [
            t.get_window_extent(renderer) for t in figure.axes[0].texts if "cluster" in t.get_text()
        ]
        assert len(boxes) == 300
        assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
        assert not any(map(lambda a, b: a.overlaps(b), boxes, boxes[1:]))

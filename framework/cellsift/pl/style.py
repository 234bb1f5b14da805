"""What the figures have in common."""

import colorsys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from io import BytesIO
from typing import Any

import matplotlib
from matplotlib import colors, figure
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path

from cellsift.results.result import Result

FONT_SIZE = 7
ROW = 0.14
"""The inches that a line of text needs."""
GREY = "#c8c8c8"

_STYLE: Any = {
    "font.size": FONT_SIZE,
    "text.parse_math": False,  # a dollar sign in a name is only that
    "text.usetex": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.5,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # text that journals accept and drawing programs can edit
}
_LONGEST_LABEL = 48
_MOST_PIXELS, _LEGIBLE_DPI = 6e6, 130
_LEGEND_ROWS = 40


class Figure(figure.Figure):
    """Shows itself in a notebook, and gives its own files."""

    def files(self, stem: str) -> dict[str, bytes]:
        return {f"{stem}.{form}": self._encoded(form) for form in ("pdf", "png")}

    def _repr_png_(self) -> bytes:
        return self._encoded("png", 110)

    def _encoded(self, form: str, dpi: float = 300) -> bytes:
        affordable = (_MOST_PIXELS / self.get_size_inches().prod()) ** 0.5
        dpi = min(dpi, max(affordable, _LEGIBLE_DPI))
        with matplotlib.rc_context(_STYLE):
            self.savefig(buffer := BytesIO(), format=form, dpi=round(dpi))
        return buffer.getvalue()


@contextmanager
def canvas(
    width: float,
    height: float,
    *,
    left: float = 0.1,
    right: float = 0.1,
    top: float = 0.1,
    bottom: float = 0.1,
) -> Iterator[tuple[Figure, Axes]]:
    """Axes of this size within these margins, in inches. A layout engine would triple the time."""
    with matplotlib.rc_context(_STYLE):
        across, down = left + width + right, top + height + bottom
        drawing = Figure((across, down))
        yield (
            drawing,
            drawing.add_axes((left / across, bottom / down, width / across, height / down)),
        )


def palette(count: int) -> list[str]:
    """Distinct colours for any number of groups; the report uses the same."""
    usual = [matplotlib.colormaps["tab20"](n) for n in (*range(0, 20, 2), *range(1, 20, 2))]
    usual = [colour for colour in usual if len(set(colour[:3])) > 1]  # grey means missing
    further = [
        colorsys.hsv_to_rgb(
            n * 0.381966 % 1, (0.9, 0.55, 0.75)[n % 3], (0.55, 0.9, 0.75, 0.65)[n % 4]
        )
        for n in range(count - len(usual))
    ]
    return [colors.to_hex(colour) for colour in (*usual, *further)][:count]


def short(text: object) -> str:
    line = " ".join(str(text).split())
    return line if len(line) <= _LONGEST_LABEL else line[: _LONGEST_LABEL - 1] + "…"


def cluster_labels(result: Result) -> list[str]:
    """The number and name, with the predicted type where the name does not give it."""
    labels = []
    for row in result.clusters.to_dict("records"):
        kind = row.get("cell_type", "unknown")
        adds = kind != "unknown" and kind not in row["name"]
        labels.append(f"{row['cluster']}  {short(row['name'])}" + (f" ({short(kind)})" * adds))
    return labels


def text_width(labels: Sequence[str]) -> float:
    """The inches that the widest needs."""
    font = FontProperties(size=FONT_SIZE)
    longest = sorted(labels, key=len)[-10:]
    widths = (text_to_path.get_text_width_height_descent(t, font, False)[0] for t in longest)
    return max(widths, default=0) / 72 * 1.05 + 0.15


def row_labels(axes: Axes, rows: Any, labels: Sequence[str], right: bool = False) -> None:
    """Plain text beside the axes, which draws several times faster than ticks."""
    for row, label in zip(rows, labels, strict=True):
        axes.text(
            1.008 if right else -0.008,
            row,
            label,
            transform=axes.get_yaxis_transform(),
            ha="left" if right else "right",
            va="center_baseline",
        )
    axes.set_yticks([])


def legend_size(labels: Sequence[str]) -> tuple[float, float]:
    columns = -(-len(labels) // _LEGEND_ROWS) or 1
    return columns * (text_width(labels) + 0.25), (-(-len(labels) // columns) + 2) * ROW


def legend(axes: Axes, labels: Sequence[str], colours: Sequence[str], title: str) -> None:
    axes.legend(
        [Line2D([], [], color=colour, marker="o", markersize=5, ls="") for colour in colours],
        labels,
        title=short(title),
        alignment="left",
        loc="upper left",
        bbox_to_anchor=(1, 1),
        ncols=-(-len(labels) // _LEGEND_ROWS),
        handlelength=1,
        labelspacing=0.35,
        columnspacing=1,
    )


def colour_bar(axes: Axes, mappable: Any, label: str) -> None:
    """A small horizontal scale under the axes' left corner, within a margin of 0.9 inches."""
    drawing: Any = axes.figure
    across, down = drawing.get_size_inches()
    place = drawing.add_axes((axes.get_position().x0, 0.38 / down, 1.6 / across, 0.08 / down))
    drawing.colorbar(mappable, place, orientation="horizontal").set_label(label, loc="left")

"""The one style, and the figure that keeps to it."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import Any

import matplotlib
import matplotlib.figure
from matplotlib.backend_bases import RendererBase
from matplotlib.rcsetup import cycler

from cellsift.pl.labels import palette

FONT_SIZE = 7

_STYLE: Any = {
    "font.size": FONT_SIZE,
    "text.parse_math": False,  # a dollar sign in a name is only that
    "axes.prop_cycle": cycler(color=palette(10)),
    "axes.titlesize": FONT_SIZE + 1,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.5,
    "xtick.major.width": 0.5,
    "ytick.major.width": 0.5,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # text that journals accept and drawing programs can edit
}
_FILE_SETTINGS = "savefig.", "pdf.", "ps.", "svg.", "pgf."
_MAX_PIXELS = 6e6
_MIN_DPI = 130

# matplotlib has one set of settings for the whole process, so threads take turns with it.
_settings_lock = threading.RLock()


@contextmanager
def styled(keep: tuple[str, ...] = ()) -> Iterator[None]:
    """Put our style in place of the user's settings, but for those that start with one of `keep`."""
    with _settings_lock, matplotlib.rc_context():
        settings: Any = matplotlib.rcParams
        kept = {key: settings[key] for key in settings if key.startswith(keep)}
        matplotlib.rcdefaults()
        settings.update(_STYLE | kept)
        yield


class Figure(matplotlib.figure.Figure):
    """A matplotlib figure that keeps cellsift's style whenever it is drawn, and shows in a notebook.

    `savefig` follows your own settings for files, such as `savefig.dpi` and `svg.fonttype`.

    Example:
        >>> cellsift.pl.umap(result).savefig("umap.svg")
    """

    def files(self, stem: str, dpi: float = 300) -> dict[str, bytes]:
        """Encode the figure as PDF, with editable text, and as PNG.

        Args:
            stem: The files' name, without a suffix.
            dpi: Dots per inch. A very large figure gets fewer, down to 130.

        Returns:
            Each file's bytes by its name, as a `write` stage returns them.

        Example:
            >>> list(cellsift.pl.tree(result).files("tree"))
            ['tree.pdf', 'tree.png']
        """
        png = self._encoded("png", dpi)
        self.set_layout_engine("none")  # laid out once is enough
        pdf = self._encoded("pdf", dpi, metadata={"CreationDate": None})
        return {f"{stem}.pdf": pdf, f"{stem}.png": png}

    def svg(self) -> str:
        """Encode the figure as SVG, as the page of an analysis shows it.

        Returns:
            The file's text.

        Example:
            >>> cellsift.pl.tree(result).svg().endswith("</svg>\\n")
            True
        """
        return self._encoded("svg", _MIN_DPI, metadata={"Date": None}).decode()

    def draw(self, renderer: RendererBase) -> None:
        with styled(keep=_FILE_SETTINGS):  # ticks and fonts are looked up only now
            super().draw(renderer)

    def _repr_png_(self) -> bytes:
        return self._encoded("png", 110)

    def _encoded(self, file_format: str, dpi: float, **options: Any) -> bytes:
        affordable_dpi = (_MAX_PIXELS / self.get_size_inches().prod()) ** 0.5
        dpi = min(dpi, max(affordable_dpi, _MIN_DPI))
        buffer = BytesIO()
        with styled():
            self.savefig(buffer, format=file_format, dpi=round(dpi), **options)
        return buffer.getvalue()


def chart(draw: Callable[[Figure], object]) -> Figure:
    """Make a figure of your own in cellsift's style, as `Findings.figures` are made.

    Args:
        draw: Draws on an empty figure of 8 by 5 inches, which has a constrained layout.

    Returns:
        The figure.

    Example:
        >>> sizes = result.clusters["cells"]
        >>> figure = cellsift.pl.chart(lambda figure: figure.subplots().bar(sizes.index, sizes))
    """
    with styled():
        figure = Figure((8, 5), layout="constrained")
        draw(figure)
    return figure

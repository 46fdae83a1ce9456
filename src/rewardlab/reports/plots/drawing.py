"""What all plots share. Only the plotting modules import Matplotlib, and never pyplot."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from rewardlab.core.notes import plain
from rewardlab.reports.comparison import Cell, Comparison
from rewardlab.reports.picture import Picture

COLOURS = (
    *("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9"),
    *("#6a3d9a", "#8c564b", "#a6b727", "#e7298a", "#222222", "#999999"),
)
WIDTH = 9
CREATOR = "rewardlab"
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    "axes.formatter.useoffset": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#888888",
    "axes.axisbelow": True,
    "axes.grid": True,
    "grid.color": "#ececec",
    "legend.frameon": False,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "svg.hashsalt": CREATOR,  # the same figure gives the same file
}


@contextmanager
def _styled() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


@contextmanager
def canvas(height: float, width: float = WIDTH) -> Iterator[Figure]:
    """A figure whose labels are plain text. Call `picture` or `png` before leaving the block."""
    with _styled():
        yield Figure(figsize=(width, height), dpi=150, layout="constrained")


def png(figure: Figure) -> bytes:
    content = io.BytesIO()
    FigureCanvasAgg(figure).print_png(
        content, metadata={"Software": CREATOR}, pil_kwargs={"compress_level": 3}
    )
    return content.getvalue()


def picture(title: str, caption: str, figure: Figure) -> Picture:
    content = png(figure)
    figure.set_layout_engine(None)  # other formats keep this layout
    return Picture(title, caption, content, figure=figure)


def in_format(picture: Picture, kind: str) -> bytes:
    """As png, svg or pdf."""
    if kind == picture.kind or picture.figure is None:
        return picture.content
    content, undated = io.BytesIO(), {"Date" if kind == "svg" else "CreationDate": None}
    with _styled():
        picture.figure.savefig(content, format=kind, metadata={"Creator": CREATOR, **undated})
    return content.getvalue()


def short_names(cells: list[Cell]) -> tuple[str, list[str]]:
    """The keys once, and then only each cell's values. Keys that tell none of them apart are left out."""
    keys = list(dict.fromkeys(key for cell in cells for key in cell.keys))
    for key in reversed(keys.copy()):
        rest = [other for other in keys if other != key]
        if rest and len({tuple(map(cell.keys.get, rest)) for cell in cells}) == len(cells) > 1:
            keys = rest
    names = [", ".join(cell.keys[key] for key in keys if key in cell.keys) or cell.name for cell in cells]
    short = [label(name, 28) for name in names]
    return label(", ".join(keys)), short if len(set(short)) == len(names) else list(map(label, names))


def name_rows(axes: Axes, cells: list[Cell]) -> None:
    """For a plot with a row for each cell, from the top down."""
    keys, names = short_names(cells)
    axes.set_yticks(range(len(cells)), names)
    axes.set_ylim(len(cells) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    axes.figure.suptitle(keys, x=0.005, horizontalalignment="left", fontsize="medium")


def label(text: str, longest: int = 56) -> str:
    """Shortened in the middle, since cells' names tend to differ at the end."""
    text = plain(text)
    return text if len(text) <= longest else f"{text[: longest // 2 - 1]}…{text[-(longest // 2) :]}"


def selection(shown: int, comparison: Comparison) -> str:
    total = len(comparison.cells)
    if shown >= total:
        return ""
    if comparison.unranked:
        return f" Only the first {shown} of {total:,} are drawn."
    return f" Only the {shown} of {total:,} with the {comparison.top} means are drawn."

"""What all plots share. Only the plotting modules import Matplotlib, and never pyplot."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from rewardlab.core.notes import plain
from rewardlab.reports.comparison import Comparison

COLOURS = (
    *("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9"),
    *("#6a3d9a", "#8c564b", "#a6b727", "#e7298a", "#222222", "#999999"),
)
WIDTH = 9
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
}


@dataclass
class Picture:
    title: str
    caption: str
    content: bytes
    kind: str = "png"


@contextmanager
def canvas(height: float, width: float = WIDTH) -> Iterator[Figure]:
    """A figure whose labels are plain text. Call `png` before leaving the block."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield Figure(figsize=(width, height), dpi=150, layout="constrained")


def png(figure: Figure) -> bytes:
    content = io.BytesIO()
    FigureCanvasAgg(figure).print_png(content, pil_kwargs={"compress_level": 3})
    return content.getvalue()


def label(text: str, longest: int = 56) -> str:
    """Shortened in the middle, since cells' names tend to differ at the end."""
    text = plain(text)
    return text if len(text) <= longest else f"{text[: longest // 2 - 1]}…{text[-(longest // 2) :]}"


def selection(shown: int, comparison: Comparison) -> str:
    which, total = "first" if comparison.unranked else "best", len(comparison.cells)
    return f" Only the {which} {shown} of {total:,} are drawn." if shown < total else ""

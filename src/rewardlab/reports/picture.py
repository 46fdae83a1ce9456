"""A plot or an animation, ready for a page. Unlike the plots, this needs no Matplotlib."""

from dataclasses import dataclass
from typing import Any


@dataclass
class Picture:
    title: str
    caption: str
    content: bytes
    kind: str = "png"
    figure: Any = None
    """Matplotlib's, to draw it again in another format."""

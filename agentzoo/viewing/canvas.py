"""Simple shapes as a picture, with no display."""

from collections.abc import Iterable
from typing import Any

import numpy as np

#: Shapes are drawn this many times too large, which smooths their edges.
OVERSAMPLING = 2
INK = "#1f2937"


class Canvas:
    """Takes coordinates in the scene's own units, from the top left corner."""

    def __init__(self, width: float, height: float, pixels_wide: int, background: Any = "white"):
        from PIL import Image, ImageDraw

        self._scale = OVERSAMPLING * pixels_wide / width
        self._image = Image.new("RGB", (round(width * self._scale), round(height * self._scale)), background)
        self._draw = ImageDraw.Draw(self._image)

    def disc(self, centre: Any, radius: float, colour: Any) -> None:
        self._draw.ellipse(self._pixels([np.subtract(centre, radius), np.add(centre, radius)]), colour)

    def box(self, corner: Any, opposite: Any, colour: Any) -> None:
        self._draw.rectangle(self._pixels([np.minimum(corner, opposite), np.maximum(corner, opposite)]), colour)

    def polygon(self, corners: Iterable[Any], colour: Any) -> None:
        self._draw.polygon(self._pixels(corners), colour)

    def line(self, points: Iterable[Any], width: float, colour: Any) -> None:
        self._draw.line(self._pixels(points), colour, max(round(width * self._scale), 1), "curve")

    def text(self, place: Any, text: str, colour: Any = INK, anchor: str = "la") -> None:
        """`anchor` is Pillow's: la for the top left corner, mm for the middle."""
        self._draw.text(self._pixels([place])[0], text, colour, anchor=anchor, font_size=14 * OVERSAMPLING)

    def picture(self) -> np.ndarray:
        return np.array(self._image.reduce(OVERSAMPLING))

    def _pixels(self, points: Iterable[Any]) -> list[tuple[float, float]]:
        return [(x * self._scale, y * self._scale) for x, y in points]

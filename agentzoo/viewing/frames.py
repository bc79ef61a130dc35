"""Whatever an environment's `render` gives, as a picture."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from agentzoo.errors import ZooError

#: A frame of floats whose brightest value is below this runs from 0 to 1, give or take; any other, to 255.
UNIT_RANGE_BELOW = 2
CHANNELS = (1, 3, 4)


def as_picture(frame: Any) -> np.ndarray:
    """Bytes shaped [height, width, 3]."""
    if frame is None:
        raise ZooError("The environment's render() gave no frame.")
    if isinstance(frame, str):
        return _typeset(frame)
    pixels = np.asarray(frame)
    if pixels.ndim == 2:
        pixels = pixels[..., None]
    elif pixels.ndim == 3 and pixels.shape[2] not in CHANNELS and pixels.shape[0] in CHANNELS:
        pixels = np.moveaxis(pixels, 0, 2)
    if pixels.ndim != 3 or pixels.shape[2] not in CHANNELS or pixels.dtype.kind not in "buif" or not pixels.size:
        raise ZooError(f"The environment's render() gave {pixels.dtype} of shape {np.shape(frame)}, not a picture.")
    return np.ascontiguousarray(np.broadcast_to(_as_bytes(pixels[..., :3]), (*pixels.shape[:2], 3)))


def _as_bytes(pixels: np.ndarray) -> np.ndarray:
    if pixels.dtype == np.uint8:
        return pixels
    brightest = pixels.max(initial=0, where=np.isfinite(pixels))
    is_16_bit = pixels.dtype == np.uint16 and brightest > 255
    white = 65535 if is_16_bit else 1 if brightest < UNIT_RANGE_BELOW else 255
    return (np.nan_to_num(pixels / white).clip(0, 1) * 255).round().astype(np.uint8)


def _typeset(board: str) -> np.ndarray:
    import matplotlib
    from PIL import Image, ImageDraw, ImageFont

    font = ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSansMono.ttf"), 18)
    text = re.sub(r"\x1b\[[0-9;]*m", "", board)
    *_, right, bottom = ImageDraw.Draw(Image.new("L", (1, 1))).textbbox((12, 12), text, font)
    picture = Image.new("RGB", (int(right) + 12, int(bottom) + 12), "white")
    ImageDraw.Draw(picture).text((12, 12), text, "black", font)
    return np.array(picture)

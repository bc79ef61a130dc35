"""Frames to a GIF or an MP4 as they come, with no display."""

import contextlib
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from agentzoo.errors import UsageError, ZooError
from agentzoo.files import atomic

#: Smaller frames are enlarged by a whole factor, so that a player does not blur them.
LEAST_SIDE = 320
#: Players slow a GIF down if its frames come faster than this.
FASTEST_GIF = 50
# A palette for each frame keeps a GIF streaming: one for them all would have to see them all first.
_GIF_FILTER = "split[a][b];[a]palettegen=stats_mode=single[p];[b][p]paletteuse=new=1:dither=none"
ENCODINGS: dict[str, dict[str, Any]] = {
    ".gif": {"codec": "gif", "pix_fmt_out": "pal8", "quality": None, "output_params": ["-vf", _GIF_FILTER]},
    ".mp4": {"quality": 6, "output_params": ["-vf", "pad=ceil(iw/2)*2:ceil(ih/2)*2", "-preset", "veryfast"]},
}


def require_video_name(path: Path) -> None:
    if path.suffix.lower() not in ENCODINGS:
        raise UsageError(f"A video's name chooses its format: end it in .gif or .mp4, not {path.name}.")


@contextlib.contextmanager
def filming(path: Path, fps: float) -> Iterator[Callable[[Any], None]]:
    """Yields a function that takes each frame: a picture, or a board as text. The first sets the size."""
    import imageio_ffmpeg
    from PIL import Image

    require_video_name(path)
    suffix, size, writer = path.suffix.lower(), (0, 0), None

    def add(frame: Any) -> None:
        nonlocal size, writer
        picture = Image.fromarray(as_picture(frame)).convert("RGB")
        if writer is None:
            factor = max(1, -(-LEAST_SIDE // max(picture.size)))
            size, rate = (
                (factor * picture.width, factor * picture.height),
                min(fps, FASTEST_GIF if suffix == ".gif" else fps),
            )
            options = {"fps": rate, "macro_block_size": 1, "ffmpeg_log_level": "error", **ENCODINGS[suffix]}
            writer = stack.enter_context(
                contextlib.closing(imageio_ffmpeg.write_frames(f"file:{scratch}", size, **options))
            )
            writer.send(None)
        writer.send(picture.resize(size, Image.Resampling.NEAREST).tobytes())

    with atomic(path) as scratch:
        with contextlib.ExitStack() as stack:
            yield add
        if not (scratch.exists() and scratch.stat().st_size):
            raise ZooError(f"FFmpeg could not write {path}.")


def as_picture(frame: Any) -> np.ndarray:
    if frame is None:
        raise ZooError("The environment's render() gave no frame.")
    if not isinstance(frame, str):
        return np.ascontiguousarray(frame, np.uint8)
    import matplotlib
    from PIL import Image, ImageDraw, ImageFont

    font = ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSansMono.ttf"), 18)
    text = re.sub(r"\x1b\[[0-9;]*m", "", frame)
    *_, right, bottom = ImageDraw.Draw(Image.new("L", (1, 1))).textbbox((12, 12), text, font)
    picture = Image.new("RGB", (int(right) + 12, int(bottom) + 12), "white")
    ImageDraw.Draw(picture).text((12, 12), text, "black", font)
    return np.array(picture)

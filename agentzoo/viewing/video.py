"""Frames to a GIF or an MP4 as they come, with no display."""

import contextlib
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import imageio_ffmpeg
import numpy as np

from agentzoo.errors import UsageError, ZooError
from agentzoo.files import atomic

#: Smaller frames are enlarged by a whole factor, so that a player does not blur them.
LEAST_SIDE = 320
#: Players slow a GIF down if its frames come faster than this.
FASTEST_GIF = 50
MP4: dict[str, Any] = {"quality": 6, "output_params": ["-vf", "pad=ceil(iw/2)*2:ceil(ih/2)*2", "-preset", "veryfast"]}
LOSSLESS: dict[str, Any] = {"codec": "qtrle", "pix_fmt_out": "rgb24", "quality": None}


@contextlib.contextmanager
def filming(path: Path, fps: float) -> Iterator[Callable[[Any], None]]:
    """Yields a function that takes each frame: a picture, or a board as text. The first sets the size."""
    if path.suffix.lower() not in (".gif", ".mp4"):
        raise UsageError(f"A video's name chooses its format: end it in .gif or .mp4, not {path.name}.")
    with atomic(path) as scratch:
        if path.suffix.lower() == ".mp4":
            with _encoding(scratch, fps, MP4) as add:
                yield add
            return
        # A GIF's palette depends on every frame, so they wait on disk rather than in memory.
        with tempfile.TemporaryDirectory() as folder:
            frames, palette = Path(folder, "frames.mov"), Path(folder, "palette.png")
            with _encoding(frames, min(fps, FASTEST_GIF), LOSSLESS) as add:
                yield add
            _ffmpeg("-i", frames, "-vf", "palettegen", palette)
            _ffmpeg(
                "-i", frames, "-i", palette, "-lavfi", "paletteuse=dither=none:diff_mode=rectangle", f"file:{scratch}"
            )


@contextlib.contextmanager
def _encoding(path: Path, fps: float, options: dict[str, Any]) -> Iterator[Callable[[Any], None]]:
    from PIL import Image

    size, writer = (0, 0), None

    def add(frame: Any) -> None:
        nonlocal size, writer
        pixels = as_picture(frame)
        if writer is None:
            factor = -(-LEAST_SIDE // max(pixels.shape[:2]))
            size = factor * pixels.shape[1], factor * pixels.shape[0]
            quiet: dict[str, Any] = {"macro_block_size": 1, "ffmpeg_log_level": "error"}
            writer = imageio_ffmpeg.write_frames(f"file:{path}", size, fps=fps, **quiet, **options)
            writer.send(None)
        if pixels.shape != (size[1], size[0], 3):
            pixels = np.asarray(Image.fromarray(pixels).convert("RGB").resize(size, Image.Resampling.NEAREST))
        writer.send(pixels)

    try:
        yield add
    finally:
        if writer is not None:
            writer.close()
    if not (path.exists() and path.stat().st_size):
        raise ZooError("FFmpeg wrote no video.")


def _ffmpeg(*arguments: Any) -> None:
    done = subprocess.run([imageio_ffmpeg.get_ffmpeg_exe(), "-v", "error", *arguments], capture_output=True, input=b"")
    if done.returncode:
        raise ZooError(f"FFmpeg failed: {done.stderr.decode(errors='replace').strip()}")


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

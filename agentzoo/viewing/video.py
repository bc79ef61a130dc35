"""Frames to a GIF or an MP4 as they come, with no display."""

import contextlib
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import imageio_ffmpeg
import numpy as np

from agentzoo.errors import UsageError, ZooError
from agentzoo.files import atomic, no_room_in
from agentzoo.viewing.frames import as_picture

#: Smaller frames are enlarged by a whole factor, so that a player does not blur them.
LEAST_SIDE = 320
#: Players slow a GIF down if its frames come faster than this.
FASTEST_GIF = 50
MP4 = ["-pix_fmt", "yuv420p", "-crf", "20", "-preset", "veryfast", "-vf", "pad=ceil(iw/2)*2:ceil(ih/2)*2"]
LOSSLESS = ["-vcodec", "qtrle", "-pix_fmt", "rgb24"]


@contextlib.contextmanager
def filming(path: Path, fps: float) -> Iterator[Callable[[Any], None]]:
    """Yields a function that takes each frame: a picture, or a board as text. The first sets the size."""
    if path.suffix.lower() not in (".gif", ".mp4"):
        raise UsageError(f"A video's name chooses its format: end it in .gif or .mp4, not {path.name}.")
    with atomic(path) as scratch:
        if path.suffix.lower() == ".mp4":
            with _encoding(path, fps, [*MP4, f"file:{scratch}"]) as add:
                yield add
            return
        # A GIF's palette depends on every frame, so they wait on disk rather than in memory.
        with tempfile.TemporaryDirectory() as folder:
            frames, palette = Path(folder, "frames.mov"), Path(folder, "palette.png")
            with _encoding(path, min(fps, FASTEST_GIF), [*LOSSLESS, frames]) as add:
                yield add
            use_palette = ["-lavfi", "paletteuse=dither=none:diff_mode=rectangle", f"file:{scratch}"]
            for arguments in (["-vf", "palettegen", palette], ["-i", palette, *use_palette]):
                with _ffmpeg(path, ["-i", frames, *arguments]):
                    pass


@contextlib.contextmanager
def _encoding(video: Path, fps: float, output: list[Any]) -> Iterator[Callable[[Any], None]]:
    from PIL import Image

    size, send = (0, 0), None

    def add(frame: Any) -> None:
        nonlocal size, send
        pixels = as_picture(frame)
        if send is None:
            factor = -(-LEAST_SIDE // max(pixels.shape[:2]))
            size = factor * pixels.shape[1], factor * pixels.shape[0]
            raw = ["-f", "rawvideo", "-pix_fmt", "rgb24", "-s", f"{size[0]}x{size[1]}", "-r", str(fps), "-i", "-"]
            send = stack.enter_context(_ffmpeg(video, [*raw, *output]))
        if pixels.shape != (size[1], size[0], 3):
            pixels = np.asarray(Image.fromarray(pixels).resize(size, Image.Resampling.NEAREST))
        send(pixels)

    with contextlib.ExitStack() as stack:
        yield add
    if send is None:
        raise ZooError(f"There was no frame to write to {video}.")


@contextlib.contextmanager
def _ffmpeg(video: Path, arguments: list[Any]) -> Iterator[Callable[[Any], None]]:
    """Yields a function that sends FFmpeg bytes. imageio-ffmpeg's own writer never asks how FFmpeg ended."""
    process = subprocess.Popen(
        [imageio_ffmpeg.get_ffmpeg_exe(), "-y", "-v", "error", *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        start_new_session=True,  # Ctrl-C is ours to handle
        restore_signals=False,  # over a limit on a file's size it then gives a reason, and dumps no core
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    )

    def finish() -> None:
        complaints = process.communicate()[1].decode(errors="replace").strip().splitlines()
        # Some releases exit with 0 when it is only the file's end that does not fit.
        if code := no_room_in(" ".join(complaints)):
            raise OSError(code, os.strerror(code), str(video))
        if process.returncode:
            cause = complaints[0].rpartition("] ")[2] if complaints else f"exit status {process.returncode}"
            raise ZooError(f"FFmpeg could not write {video}: {cause}.")

    def send(content: Any) -> None:
        assert process.stdin
        try:
            process.stdin.write(content)
        except OSError:
            finish()
            raise

    try:
        yield send
        finish()
    finally:
        process.kill()
        process.wait()
        for pipe in filter(None, (process.stdin, process.stderr)):
            with contextlib.suppress(OSError):
                pipe.close()

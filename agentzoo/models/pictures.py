"""Pictures made small and grey on their way to a network."""

from typing import Annotated, Any

import msgspec
import numpy as np
from gymnasium import Space, spaces

from agentzoo.models.encoders import Encoder
from agentzoo.settings import Settings, setting

#: The side that larger pictures are resized to, and how many a network sees (Mnih et al. 2015).
STANDARD_SIDE, STANDARD_HISTORY = 84, 4
LUMA = np.array([0.299, 0.587, 0.114], np.float32)


class PictureSettings(Settings, kw_only=True):
    """Pictures."""

    screen_size: Annotated[
        Annotated[int, msgspec.Meta(ge=16, le=512)] | None,
        setting("Pictures are resized to a square of this side; none leaves them as they are.", "structure"),
    ] = None
    grayscale: Annotated[bool, setting("With screen_size: pictures are turned grey.", "structure")] = True


def picture_sides(encoder: Encoder) -> tuple[int, ...] | None:
    """The height and width of one grey or RGB picture in bytes; None for anything else, a stack included."""
    if not (encoder.has_byte_pixels and encoder.dtype == np.uint8):
        return None
    *sides, channels = (*encoder.shape[1:], encoder.shape[0]) if encoder.channel_axis == 0 else (*encoder.shape, 1)[:3]
    return tuple(sides) if channels in (1, 3) else None


def resizing_encoder(space: Space[Any], side: int | None, grey: bool) -> Encoder:
    plain = Encoder(space)
    if side is None or picture_sides(plain) is None:
        return plain
    resizing = _Resizing(plain, side, grey)
    return plain if resizing.shape == plain.shape else resizing


class _Resizing(Encoder):
    def __init__(self, plain: Encoder, side: int, grey: bool):
        has_colour = len(plain.shape) == 3 and plain.shape[plain.channel_axis or 0] == 3
        super().__init__(spaces.Box(0, 255, (side, side, 3) if has_colour and not grey else (side, side), np.uint8))
        self._plain = plain

    def batch(self, observations: Any) -> np.ndarray:
        return self._resized(self._plain.batch(observations))

    def one(self, observation: Any) -> np.ndarray:
        return self._resized(self._plain.one(observation))

    def _resized(self, frames: np.ndarray) -> np.ndarray:
        from PIL import Image

        if self._plain.channel_axis == 0:
            frames = np.moveaxis(frames, 1, -1)
        mode, sides = "L" if len(self.shape) == 2 else "RGB", (self.shape[0], self.shape[1])
        if frames.dtype != np.uint8:  # Pillow takes floats one channel at a time
            self.dtype, frames = frames.dtype, frames.reshape(*frames.shape[:3], -1)
            if mode == "L" and frames.shape[3] == 3:
                frames = frames @ LUMA[:, None]
            planes = [[Image.fromarray(frame[..., i]) for i in range(frames.shape[3])] for frame in frames]
            resized = np.array([[plane.resize(sides, Image.Resampling.BOX) for plane in frame] for frame in planes])
            return np.moveaxis(resized, 1, -1).reshape(-1, *self.shape)
        pictures = (Image.fromarray(frame.squeeze()).convert(mode) for frame in frames)
        return np.array([picture.resize(sides, Image.Resampling.BOX) for picture in pictures])

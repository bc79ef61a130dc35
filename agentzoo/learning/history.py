"""The last few frames of each of several episodes."""

import numpy as np


class History:
    """An episode's first frame stands in for those before it, as in `Replay`."""

    def __init__(self, length: int):
        self.length = length
        self.frames: np.ndarray | None = None

    def push(self, frames: np.ndarray, slots: np.ndarray | None = None, fresh: np.ndarray | None = None) -> np.ndarray:
        """Add a frame to each of `slots` (all by default; `fresh` ones start anew), and return their inputs."""
        if self.length == 1:
            return frames
        rows = slice(None) if slots is None else slots
        if self.frames is None:
            self.frames = np.repeat(frames[:, None], self.length, axis=1)
        self.frames[rows] = np.concatenate([self.frames[rows, 1:], frames[:, None]], axis=1)
        if fresh is not None:
            self.frames[fresh] = frames[fresh, None]
        return self.frames[rows]

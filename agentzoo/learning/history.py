"""The last few frames of each of several episodes."""

import numpy as np


class History:
    """An episode's first frame, or with `fill="zeros"` a blank one, stands in for those before it, as in `Replay`."""

    def __init__(self, length: int, fill: str = "first"):
        self.length, self._fill = length, fill
        self.frames: np.ndarray | None = None

    def push(self, frames: np.ndarray, slots: np.ndarray | None = None, fresh: np.ndarray | None = None) -> np.ndarray:
        """Add a frame to each of `slots` (all by default; `fresh` ones start anew), and return their inputs."""
        if self.length == 1:
            return frames
        rows = slice(None) if slots is None else slots
        if self.frames is None:
            self.frames = self._opening(frames)
        else:
            self.frames = self.frames.astype(np.result_type(self.frames, frames), copy=False)
            self.frames[rows] = np.concatenate([self.frames[rows, 1:], frames[:, None]], axis=1)
        if fresh is not None:
            self.frames[fresh] = self._opening(frames[fresh])
        return self.frames[rows]

    def _opening(self, frames: np.ndarray) -> np.ndarray:
        window = np.repeat(frames[:, None], self.length, axis=1)
        if self._fill == "zeros":
            window[:, :-1] = 0
        return window

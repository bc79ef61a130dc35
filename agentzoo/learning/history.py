"""What an agent carries from step to step in each of several episodes."""

import numpy as np


class History:
    """An episode's first frame, or with `fill="zeros"` a blank one, stands in for those before it, as in `Replay`."""

    def __init__(self, length: int, fill: str = "first"):
        self.length, self._fill = length, fill
        self.frames: np.ndarray | None = None

    def push(
        self, frames: np.ndarray, slots: np.ndarray | None = None, episode_start: np.ndarray | None = None
    ) -> np.ndarray:
        """Add a frame to each of `slots` (all by default), anew at an `episode_start`, and return their inputs."""
        if self.length == 1:
            return frames
        rows = slice(None) if slots is None else slots
        if self.frames is None:
            self.frames = self._opening(frames)
        else:
            self.frames = self.frames.astype(np.result_type(self.frames, frames), copy=False)
            self.frames[rows] = np.concatenate([self.frames[rows, 1:], frames[:, None]], axis=1)
        if episode_start is not None:
            self.frames[episode_start] = self._opening(frames[episode_start])
        return self.frames[rows]

    def _opening(self, frames: np.ndarray) -> np.ndarray:
        window = np.repeat(frames[:, None], self.length, axis=1)
        if self._fill == "zeros":
            window[:, :-1] = 0
        return window


class Context(History):
    """The last few frames, and a recurrent network's state."""

    state: np.ndarray | None = None

    def recall(self, size: int, count: int, slots: np.ndarray | None, episode_start: np.ndarray | None) -> np.ndarray:
        """A copy of those episodes' states. The first call has all `count` episodes."""
        if self.state is None:
            self.state = np.zeros((count, size), np.float32)
        if episode_start is not None:
            self.state[episode_start] = 0
        return self.state.copy() if slots is None else self.state[slots]

    def keep(self, state: np.ndarray, slots: np.ndarray | None) -> None:
        assert self.state is not None
        self.state[slice(None) if slots is None else slots] = state

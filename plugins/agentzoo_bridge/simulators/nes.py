"""A NES ROM in nes-py, scored from its RAM, seen as 84×84 grey frames."""

from __future__ import annotations

from typing import Any

import numpy as np

SIDE = 84
BUTTONS = {"a": 1, "b": 2, "select": 4, "start": 8, "up": 16, "down": 32, "left": 64, "right": 128, "none": 0}
LUMA = np.array([0.299, 0.587, 0.114], np.float32)
TITLE_FRAMES, PRESS_FRAMES = 60, 5


def _averaging(length: int) -> np.ndarray:
    """The matrix that shrinks `length` pixels to `SIDE`, each the mean of the stretch that it covers."""
    edges = np.linspace(0, length, SIDE + 1)[:, None] - np.arange(length)
    return (np.diff(edges.clip(0, 1), axis=0) * SIDE / length).astype(np.float32)


class Simulator:
    def __init__(
        self,
        rom: str,
        actions: list[str],
        score: list[int],
        score_base: int,
        lives: int | None,
        press_start: int,
        frame_skip: int,
        noop_max: int,
    ):
        from nes_py import NESEnv

        self._actions = [sum(BUTTONS[button] for button in set(action.split("+"))) for action in actions]
        self._score_addresses, self._base, self._lives_address = score, score_base, lives
        self._frame_skip, self._noop_max = frame_skip, noop_max
        self.console = NESEnv(rom)
        self.console.reset()
        self._rows, self._columns = _averaging(self.console.screen.shape[0]), _averaging(self.console.screen.shape[1]).T
        for _ in range(press_start):
            self._hold(0, TITLE_FRAMES)
            self._hold(BUTTONS["start"], PRESS_FRAMES)
        self._hold(0, TITLE_FRAMES)
        self._start = self.console.dump_state()  # a reset button would leave the RAM as the last game left it

    def spaces(self) -> list[Any]:
        return [["Box", 0, 255, [SIDE, SIDE], "uint8"], ["Discrete", len(self._actions)]]

    def reset(self, seed: int) -> tuple[np.ndarray, dict[str, Any]]:
        self.console.load_state(self._start)
        self._hold(0, 2 + np.random.RandomState(seed).randint(self._noop_max + 1))  # the screen is not in a saved state
        return self._shrunk(self._grey()), {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        score, lives = self._score(), self._lives()
        self._hold(self._actions[action], self._frame_skip - 1)
        earlier = self._grey() if self._frame_skip > 1 else 0  # sprites flicker on alternate frames
        self._hold(self._actions[action], 1)
        frame = self._shrunk(np.maximum(earlier, self._grey()))
        died = self._lives() < lives or (lives, self._lives()) == (0, 255)
        return frame, float(self._score() - score), died, False, {"score": self._score()}

    def render(self) -> np.ndarray:
        return self.console.screen.copy()

    def close(self) -> None:
        self.console.close()

    def _hold(self, buttons: int, frames: int) -> None:
        for _ in range(frames):
            self.console.step(buttons)

    def _grey(self) -> np.ndarray:
        return self.console.screen @ LUMA

    def _shrunk(self, grey: np.ndarray) -> np.ndarray:
        return (self._rows @ grey @ self._columns).round().astype(np.uint8)

    def _score(self) -> int:
        digits = self.console.ram[self._score_addresses[::-1]].tolist()
        return sum(digit * self._base**place for place, digit in enumerate(digits))

    def _lives(self) -> int:
        return 0 if self._lives_address is None else int(self.console.ram[self._lives_address])

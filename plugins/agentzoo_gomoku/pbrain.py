"""`pbrain-agentzoo`: the shipped agent behind the Gomocup protocol."""

import os
import sys
import threading
import time
from collections.abc import Iterator
from importlib import metadata

import numpy as np
import psutil
from gymnasium import spaces

from agentzoo import UsageError
from agentzoo_gomoku.agent import MAX_SIMULATIONS, GomokuAgent
from agentzoo_gomoku.board import EMPTY, MAX_SIZE, MIN_SIZE, OTHER, OWN
from agentzoo_gomoku.presets import WEIGHTS
from agentzoo_gomoku.search import BYTES_PER_SIMULATION

USUAL_SECONDS, MAX_SECONDS, SHORTEST_SEARCH = 0.25, 5.0, 0.02
#: Of a turn's limit it uses this share, less this many seconds for the pipe and the scheduler.
TURN_SHARE, SPARE_SECONDS = 0.8, 0.03
MOVES_TO_SAVE_FOR = 15
#: What the search adds to the process apart from its tree: Numba, while it compiles, takes about 170 MB.
COMPILER_BYTES, FEWEST_SIMULATIONS = 210 << 20, 1000
#: How long after START a manager may take to state its memory limit, before the search is loaded.
INFO_SECONDS = 0.2


class Brain:
    def __init__(self, lines: Iterator[str]):
        self._lines, self._info = lines, dict[str, int]()
        self._agent: GomokuAgent | None = None
        self._board = np.zeros(0, np.uint8)
        self._preparing, self._informed = threading.Thread(), threading.Event()
        self._rule, self._bare_bytes = "0", psutil.Process().memory_info().rss

    def answer(self, line: str) -> str | None:
        command, _, rest = " ".join(line.split()).partition(" ")
        self._asked = time.perf_counter()
        handler = getattr(self, f"on_{command.lower()}", None)
        if handler is None:
            return f"UNKNOWN {command[:40]!r} is not a command" if command else None
        try:
            if self._agent is None and command.upper() not in ("START", "RECTSTART", "INFO", "ABOUT"):
                raise UsageError("send START first")
            return handler(rest.strip())
        except UsageError as error:
            return f"ERROR {error}"

    def on_start(self, rest: str) -> str:
        size = int(rest) if rest.isdecimal() and len(rest) < 4 else 0
        if not MIN_SIZE <= size <= MAX_SIZE:
            raise UsageError(f"the board must be a square with a side of {MIN_SIZE} to {MAX_SIZE}")
        self._agent = GomokuAgent(spaces.Box(0, OTHER, (size, size), np.uint8), size * size)
        self._agent.load(WEIGHTS)
        self._board = np.zeros(size * size, np.uint8)
        # Compiling takes seconds the first time. Until it is done, the bare network answers.
        self._preparing = threading.Thread(target=self._prepare, args=[self._agent], daemon=True)
        self._preparing.start()
        return "OK"

    def _prepare(self, agent: GomokuAgent) -> None:
        self._informed.wait(INFO_SECONDS)
        if capacity := self._capacity():
            agent.capacity = capacity
            agent.prepare()

    def _capacity(self) -> int:
        """How many simulations `max_memory` has room for; 0 if it has none for the search."""
        if (limit := self._info.get("max_memory", 0)) <= 0:
            return MAX_SIMULATIONS
        room = (limit - self._bare_bytes - COMPILER_BYTES) // BYTES_PER_SIMULATION
        return min(room, MAX_SIMULATIONS) if room >= FEWEST_SIMULATIONS else 0

    def on_rectstart(self, rest: str) -> str:
        width, _, height = rest.replace(" ", "").partition(",")
        return self.on_start(width if width == height else "")

    def on_restart(self, rest: str) -> str:
        self._board[:] = EMPTY
        return "OK"

    def on_about(self, rest: str) -> str:
        return f'name="agentzoo", version="{metadata.version("agentzoo")}"'

    def on_info(self, rest: str) -> None:
        key, _, value = rest.partition(" ")
        if key.lower() == "rule":
            self._rule = value
        elif value.removeprefix("-").isdecimal() and len(value) < 20:
            self._info[key.lower()] = int(value)
        if "max_memory" in self._info:
            self._informed.set()

    def on_begin(self, rest: str) -> str:
        return self._move()

    def on_turn(self, rest: str) -> str:
        self._board[self._free_cell(self._board, rest)] = OTHER
        return self._move()

    def on_takeback(self, rest: str) -> str:
        self._board[self._cell(rest)] = EMPTY
        return "OK"

    def on_board(self, rest: str) -> str:
        listed = list(iter(lambda: next(self._lines, "DONE").strip().upper(), "DONE"))
        board = np.zeros_like(self._board)
        for place, _, owner in (line.rpartition(",") for line in listed if line):
            if owner.strip() not in ("1", "2"):
                raise UsageError(f"a stone's owner must be 1 or 2, not {owner[:40]!r}")
            board[self._free_cell(board, place)] = int(owner)
        self._board = board
        return self._move()

    def _cell(self, text: str) -> int:
        assert self._agent is not None
        parts, size = text.replace(" ", "").split(","), self._agent.size
        if len(parts) != 2 or not all(part.isdecimal() and len(part) < 4 and int(part) < size for part in parts):
            raise UsageError(f"{text[:40]!r} is not a cell x,y of this board")
        return int(parts[1]) * size + int(parts[0])

    def _free_cell(self, board: np.ndarray, text: str) -> int:
        if board[cell := self._cell(text)] != EMPTY:
            raise UsageError(f"{text} is taken")
        return cell

    def _seconds(self) -> float:
        """What is left for thinking in this turn."""
        info = self._info
        limits = [info["timeout_turn"] / 1000] if "timeout_turn" in info else []
        if info.get("timeout_match") != 0 and (left := info.get("time_left", info.get("timeout_match"))) is not None:
            limits.append(left / 1000 / MOVES_TO_SAVE_FOR)
        allowed = min([*limits, MAX_SECONDS]) * TURN_SHARE - SPARE_SECONDS if limits else USUAL_SECONDS
        return allowed - (time.perf_counter() - self._asked)

    def _move(self) -> str:
        agent, board = self._agent, self._board
        assert agent is not None
        self._informed.set()
        if self._rule != "0":
            raise UsageError(f"only freestyle is played (rule 0: five or more in a row), not rule {self._rule[:40]}")
        if 0 < self._info.get("max_memory", 0) < (used := psutil.Process().memory_info().rss):
            raise UsageError(f"max_memory is too low: {used >> 20} MB is in use")
        if board.all():
            raise UsageError("the board is full")
        move = agent.glance(board, board == EMPTY, helped=True) if self._preparing.is_alive() else None
        self._preparing.join(max(self._seconds() / 2, 0))
        if not self._preparing.is_alive() and self._seconds() >= SHORTEST_SEARCH and (capacity := self._capacity()):
            agent.capacity = capacity
            move = agent.think(board, self._seconds())
        move = agent.glance(board, board == EMPTY, helped=True) if move is None else move
        board[move] = OWN
        return f"{move % agent.size},{move // agent.size}"


def main() -> None:
    sys.setswitchinterval(0.0005)  # so that compiling in the background does not hold up an answer
    lines = (line.decode(errors="replace") for line in sys.stdin.buffer)
    brain = Brain(lines)
    for line in lines:
        if line.strip().upper() == "END":
            break
        if (reply := brain.answer(line)) is not None:
            print(reply, flush=True)
    os._exit(0)  # without waiting for the compiler

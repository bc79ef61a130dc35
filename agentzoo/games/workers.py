"""Copies of a slow environment, shared out among processes."""

import contextlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from agentzoo.children import Child, Pipe
from agentzoo.games.vectors import MASK, EnvironmentMaker, SerialBatch, Slots


class WorkerBatch(SerialBatch):
    """Plays the same episodes as a `SerialBatch`. Slot i is in worker i mod the number of workers."""

    def __init__(self, environment: EnvironmentMaker, size: int):
        count = min(environment.workers, size)
        self._children = [Child(f"Worker {number + 1} of {environment.id}") for number in range(count)]
        self._observations, self._infos = [None] * size, [{}] * size
        try:
            for number, child in enumerate(self._children):
                child.start(_work, environment, len(range(number, size, count)))
            self._space, self._metrics = [child.receive() for child in self._children][0]
        except BaseException:
            self.close()
            raise

    def reset(self, slots: Slots, seeds: Sequence[int]) -> None:
        self._ask("reset", slots, seeds)

    def step(self, slots: Slots, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        outcome = np.zeros(len(slots)), np.zeros(len(slots), bool), np.zeros(len(slots), bool)
        for rows, parts in self._ask("step", slots, actions):
            for column, part in zip(outcome, parts, strict=True):
                column[rows] = part
        return outcome

    def close(self) -> None:
        for child in self._children:
            child.close()

    def _ask(self, method: str, slots: Slots, values: Any) -> list[tuple[np.ndarray, Any]]:
        places, owners = np.divmod(slots, len(self._children))
        asked = [(self._children[owner], np.flatnonzero(owners == owner)) for owner in set(owners.tolist())]
        for child, rows in asked:
            share = values[rows] if isinstance(values, np.ndarray) else [values[row] for row in rows]
            child.send((method, places[rows], share))
        answers = []
        for child, rows in asked:
            answer, seen = child.receive()
            answers.append((rows, answer))
            for slot, (observation, info) in zip(slots[rows].tolist(), seen, strict=True):
                self._observations[slot], self._infos[slot] = observation, info
        return answers


def _work(pipe: Pipe, environment: EnvironmentMaker, size: int) -> None:
    with contextlib.closing(SerialBatch(environment, size)) as batch:
        pipe.send((batch._space, batch._metrics))
        while True:
            method, slots, values = pipe.receive()
            answer = getattr(batch, method)(slots, values)
            pipe.send((answer, [(batch._observations[slot], _numbers(batch._infos[slot])) for slot in slots]))


def _numbers(info: dict[str, Any]) -> dict[str, Any]:
    """The rest of an info is never read, and may not even pickle."""
    kinds = (int, float, np.generic, np.ndarray)
    return {name: value for name, value in info.items() if name == MASK or isinstance(value, kinds)}

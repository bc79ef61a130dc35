"""Values of Gymnasium spaces as flat numbers, and actions as indices."""

import math
import numbers
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from agentzoo.errors import UsageError, ZooError

COUNTABLE = (spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)
NUMERIC = (spaces.Box, *COUNTABLE)
MAX_JOINT_ACTIONS = 65_536


def as_observation_space(given: Any) -> Space[Any]:
    if isinstance(given, Space):
        return given
    shape = (given,) if isinstance(given, numbers.Integral) else tuple(given)
    return spaces.Box(-np.inf, np.inf, shape, np.float32)


def leaves(space: Space[Any], value: Any = None) -> Iterator[tuple[Any, Any]]:
    """The spaces inside nested Tuples and Dicts, each with its part of `value`."""
    if isinstance(space, (spaces.Tuple, spaces.Dict)):
        parts = space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces)
        for key, part in parts:
            yield from leaves(part, None if value is None else value[key])
    else:
        yield space, value


def numeric_leaves(space: Space[Any], value: Any = None) -> list[tuple[Any, Any]]:
    """Those that are numbers of a fixed shape, unlike text."""
    return [(leaf, part) for leaf, part in leaves(space, value) if isinstance(leaf, NUMERIC)]


def leaf_names(space: Space[Any], path: tuple[str, ...] = ()) -> list[str]:
    """The keys that lead to each of `leaves`, joined by dots."""
    if not isinstance(space, (spaces.Tuple, spaces.Dict)):
        return [".".join(path)]
    parts = space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces)
    return [name for key, part in parts for name in leaf_names(part, (*path, str(key)))]


def stack(space: Space[Any], values: Sequence[Any]) -> Any:
    """Gymnasium's batched form, in the values' own type: a declared one may be too narrow for them."""
    if isinstance(space, spaces.Dict):
        return {key: stack(part, [value[key] for value in values]) for key, part in space.spaces.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(stack(part, [value[i] for value in values]) for i, part in enumerate(space.spaces))
    if space.shape is None:
        return tuple(values)
    try:
        return np.array(values).reshape(len(values), *space.shape)
    except ValueError:  # some have an axis of one that others lack
        if odd := [np.shape(value) for value in values if np.size(value) != math.prod(space.shape)]:
            raise ZooError(f"The environment gave an observation shaped {odd[0]}, but declares {space}.") from None
        return np.array([np.reshape(value, space.shape) for value in values])


def is_numeric(space: Space[Any]) -> bool:
    return all(isinstance(leaf, NUMERIC) for leaf, _ in leaves(space))


def has_numbers(space: Space[Any]) -> bool:
    return bool(numeric_leaves(space))


def is_continuous(space: Space[Any]) -> bool:
    return all(isinstance(leaf, spaces.Box) for leaf, _ in leaves(space))


def is_countable(space: Space[Any]) -> bool:
    return all(isinstance(leaf, COUNTABLE) for leaf, _ in leaves(space))


def width(space: Space[Any]) -> int:
    """How many numbers spell one value."""
    return sum(math.prod(leaf.shape) for leaf, _ in numeric_leaves(space))


def to_numbers(space: Space[Any], value: Any) -> list[Any]:
    return [number for _, part in leaves(space, value) for number in np.ravel(part).tolist()]


def from_numbers(space: Space[Any], numbers: Iterator[Any]) -> Any:
    """Build one value from the next numbers."""
    if isinstance(space, spaces.Discrete):
        return int(next(numbers))
    if isinstance(space, spaces.Tuple):
        return tuple(from_numbers(part, numbers) for part in space.spaces)
    if isinstance(space, spaces.Dict):
        return {key: from_numbers(part, numbers) for key, part in space.spaces.items()}
    return np.array([next(numbers) for _ in range(width(space))], space.dtype).reshape(space.shape or ())


def parse_actions(space: Space[Any], numbers: Sequence[float]) -> list[Any]:
    """The actions that a user's list of numbers spells, each checked against the space."""
    size = width(space)
    if len(numbers) % size:
        raise UsageError(f"An action of {space} takes {size} numbers, but {len(numbers)} were given.")
    actions = []
    for start in range(0, len(numbers), size):
        spelled = numbers[start : start + size]
        try:
            action = from_numbers(space, iter(spelled))
            sound = action in space and (not is_countable(space) or to_numbers(space, action) == list(spelled))
        except OverflowError, ValueError:
            sound = False
        if not sound:
            raise UsageError(f"{','.join(f'{number:g}' for number in spelled)} is not an action of {space}.")
        actions.append(action)
    return actions


def ranges(leaf: Any) -> tuple[np.ndarray, np.ndarray]:
    """The first value and the number of values of each component of a countable space."""
    if isinstance(leaf, spaces.MultiBinary):
        return np.zeros(width(leaf), np.int64), np.full(width(leaf), 2)
    counts = leaf.n if isinstance(leaf, spaces.Discrete) else leaf.nvec
    return np.ravel(leaf.start).astype(np.int64), np.ravel(counts).astype(np.int64)


def all_ranges(space: Space[Any]) -> tuple[np.ndarray, np.ndarray]:
    starts, counts = zip(*(ranges(leaf) for leaf, _ in leaves(space)), strict=True)
    return np.concatenate(starts), np.concatenate(counts)


def count_actions(space: Space[Any]) -> int:
    return math.prod(int(count) for leaf, _ in leaves(space) for count in ranges(leaf)[1])


class ActionIndex:
    """Numbers the actions of a countable space 0..n-1; `subset` keeps only some, in its order."""

    def __init__(self, space: Space[Any], subset: Sequence[int] | None = None):
        self.space = space
        self._starts, self._counts = all_ranges(space)
        self._plain = isinstance(space, spaces.Discrete)
        if subset:
            chosen = np.array([to_numbers(space, action) for action in parse_actions(space, subset)])
            self._digits = chosen - self._starts
        else:
            self._digits = np.indices(self._counts.tolist()).reshape(len(self._counts), -1).T
        self._spelled = self._digits + self._starts
        self._indices = {tuple(row): index for index, row in enumerate(self._spelled.tolist())}
        self.n = len(self._digits)

    def action(self, index: int) -> Any:
        return from_numbers(self.space, iter(self._spelled[index]))

    def actions(self, indices: np.ndarray) -> Any:
        return self._spelled.take(indices) if self._plain else [self.action(index) for index in indices]

    def index(self, action: Any) -> int:
        try:
            return self._indices[tuple(to_numbers(self.space, action))]
        except KeyError:
            raise UsageError(f"{action!r} is not one of this agent's actions in {self.space}.") from None

    def legal(self, masks: Any) -> np.ndarray | None:
        """Rows of environment masks as a boolean [rows, n] array. A row of None allows everything."""
        if masks is None:
            return None
        allowed = allowed_choices(self.space, self._counts, masks)
        if self._plain:
            return allowed[:, self._digits[:, 0]]
        return np.asarray(allowed[:, self._digits + np.cumsum(self._counts) - self._counts].all(axis=2))


def allowed_choices(space: Space[Any], counts: np.ndarray, masks: Any) -> np.ndarray:
    """Rows of masks as booleans, with each component's choices end to end. A row of None allows everything.

    A row is a mask for each component, nested or end to end, or Gymnasium's 0/1/2 form for MultiBinary.
    """
    total = sum(counts.tolist())
    if isinstance(masks, list) or not isinstance(space, spaces.Discrete):
        masks = [np.ones(total, bool) if mask is None else _flatten_mask(space, mask) for mask in masks]
    if wrong := {np.size(mask) for mask in (masks if isinstance(masks, list) else masks[:1])} - {total}:
        raise ZooError(f"The action mask has {min(wrong)} entries; {space} takes one for each choice.")
    return np.asarray(masks, bool).reshape(len(masks), -1)


def _flatten_mask(space: Space[Any] | None, mask: Any) -> np.ndarray:
    if isinstance(space, spaces.Discrete):
        return np.ravel(mask)
    if isinstance(space, spaces.Dict | spaces.Tuple) and not isinstance(mask, np.ndarray):
        return np.concatenate([_flatten_mask(*pair) for pair in leaves(space, mask)])
    if isinstance(space, spaces.MultiBinary) and np.size(mask) == width(space):
        return np.stack([np.ravel(mask) != 1, np.ravel(mask) != 0], axis=1).ravel()
    if isinstance(mask, tuple | list):
        return np.concatenate([_flatten_mask(None, part) for part in mask])
    return np.ravel(mask).astype(bool)


def require_legal_action(legal: np.ndarray) -> None:
    if not legal.any(axis=-1).all():
        raise ZooError("The environment's action mask rules out every action that this agent has.")

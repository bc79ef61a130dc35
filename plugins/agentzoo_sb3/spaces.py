"""The environment's spaces as SB3 can take them, and whether a zip was made for them."""

import math
import re
from typing import Any

import numpy as np
from gymnasium import Space, spaces

#: The side of the smallest picture that SB3's convolutions leave anything of.
MIN_CNN_SIDE = 36


def is_image(space: Space[Any]) -> bool:
    """By SB3's rule, under which it is divided by 255 and its channels are moved to the front."""
    if not (isinstance(space, spaces.Box) and len(space.shape) == 3 and space.dtype == np.uint8):
        return False
    return bool(np.all(space.low == 0) and np.all(space.high == 255))


def shape_in_sb3(space: Space[Any]) -> tuple[int, ...]:
    shape = space.shape or ()
    return (shape[2], *shape[:2]) if is_image(space) and np.argmin(shape) else shape


def suits_cnn(space: Space[Any]) -> bool:
    return is_image(space) and min(shape_in_sb3(space)[1:]) >= MIN_CNN_SIDE


def for_sb3(space: Space[Any], in_dict: bool = False) -> Space[Any]:
    """The same values, flattened where SB3 would fail on their shape."""
    if isinstance(space, spaces.Dict):
        return spaces.Dict([(key, for_sb3(part, in_dict=True)) for key, part in space.items()])
    if isinstance(space, spaces.MultiDiscrete) and space.nvec.ndim != 1:
        return spaces.MultiDiscrete(space.nvec.ravel())
    if isinstance(space, spaces.MultiBinary) and not isinstance(space.n, int):
        return spaces.MultiBinary(math.prod(space.shape))
    if isinstance(space, spaces.Box) and (not space.shape or in_dict and is_image(space) and not suits_cnn(space)):
        return spaces.Box(space.low.ravel(), space.high.ravel(), dtype=space.dtype.type)
    return space


def reshaped(rows: Any, space: Space[Any]) -> Any:
    """A batch, in the shape of that space."""
    if isinstance(space, spaces.Dict):
        return {key: reshaped(rows[key], part) for key, part in space.items()}
    return np.reshape(rows, (len(rows), *(space.shape or ())))


class Recorded:
    """A space as a zip's JSON spells it. The bounds of a large Box are abridged to their ends."""

    def __init__(self, fields: dict[str, Any]):
        self._fields = fields
        self.kind = re.findall(r"\w+", fields[":type:"])[-1]
        self.shape = tuple(fields.get("_shape", fields.get("shape")) or ())
        self.dtype = fields.get("dtype")

    def numbers(self, name: str) -> np.ndarray:
        return np.array(re.findall(r"-?(?:inf|\d[\d.]*(?:e[-+]?\d+)?)", str(self._fields[name])), np.float64)

    @property
    def is_image(self) -> bool:
        if not (self.kind == "Box" and len(self.shape) == 3 and self.dtype == "uint8"):
            return False
        return bool(np.all(self.numbers("low") == 0) and np.all(self.numbers("high") == 255))

    def matches(self, space: Space[Any], bounds: bool) -> bool:
        """Whether the same numbers mean the same in that space."""
        if not isinstance(space, getattr(spaces, self.kind)):
            return False
        if isinstance(space, spaces.Dict):
            parts = re.findall(r"'([^']*)'[:,] (\w+)\(", self._fields["spaces"])
            return len(parts) == len(space) and all(
                key == ours and isinstance(space[ours], getattr(spaces, kind))
                for (key, kind), ours in zip(parts, space, strict=True)
            )
        if isinstance(space, spaces.Discrete):
            return self._same("n", space.n)
        if isinstance(space, spaces.MultiDiscrete):
            return self._same("nvec", space.nvec)
        if isinstance(space, spaces.MultiBinary):
            return math.prod(self.shape) == math.prod(space.shape)
        assert isinstance(space, spaces.Box)
        same_bounds = not bounds or self._same("low", space.low) and self._same("high", space.high)
        return same_bounds and (self.shape, self.is_image) == (shape_in_sb3(space), is_image(space))

    def _same(self, name: str, values: Any) -> bool:
        theirs, ours = self.numbers(name), Recorded({":type:": self.kind, name: str(values)}).numbers(name)
        return theirs.shape == ours.shape and np.allclose(theirs, ours, rtol=1e-5)

    def __str__(self) -> str:
        shown = [self._fields[key] for key in ("n", "nvec", "low", "high", "spaces") if key in self._fields]
        parts = [" ".join(str(part).split())[:80] for part in shown]
        return f"{self.kind}({', '.join([*parts, str(self.shape), str(self.dtype)] if self.kind == 'Box' else parts)})"

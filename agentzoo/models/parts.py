"""Dict and Tuple observations whose parts need encoders of their own."""

import re
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from agentzoo.errors import UsageError
from agentzoo.games.spaces import NUMERIC, leaf_names, leaves
from agentzoo.models.encoders import Encoder
from agentzoo.models.network import INPUT, OFFSET
from agentzoo.models.pictures import resizing_encoder


def make_encoder(space: Space[Any], side: int | None, grey: bool) -> Encoder:
    if isinstance(space, spaces.Dict | spaces.Tuple) and any(_stands_alone(leaf) for leaf, _ in leaves(space)):
        return PartsEncoder(space, side, grey)
    return resizing_encoder(space, side, grey)


def left_out(space: Space[Any]) -> list[str]:
    """The names of the parts that no network sees, such as text."""
    named = zip(leaf_names(space), leaves(space), strict=True)
    return [name for name, (leaf, _) in named if not isinstance(leaf, NUMERIC)]


def _stands_alone(leaf: Space[Any]) -> bool:
    """A picture, or a small grid of codes."""
    if not (isinstance(leaf, spaces.Box) and len(leaf.shape) in (2, 3)):
        return False
    has_codes = np.dtype(leaf.dtype).kind in "iu" and float(leaf.high.max()) - float(leaf.low.min()) > 1
    return has_codes or Encoder(leaf).channel_axis is not None


class PartsEncoder(Encoder):
    """A frame is a record with a field for each picture and each grid, and one for all the other numbers."""

    def __init__(self, space: Space[Any], side: int | None, grey: bool):
        self.space, self._is_box, self.shape = space, False, ()
        every = [leaf for leaf, _ in leaves(space)]
        self._parts: dict[str, Encoder] = {}
        #: Which leaves go to each part.
        self._places: dict[str, int | list[int]] = {}
        for place, (leaf, path) in enumerate(zip(every, leaf_names(space), strict=True)):
            if _stands_alone(leaf):
                name = re.sub(r"\W", "_", f"{INPUT}_{path[:60]}", flags=re.ASCII).rstrip("_")
                name += f"_{place}" * (name in (INPUT, OFFSET, *self._parts))
                self._parts[name], self._places[name] = resizing_encoder(leaf, side, grey), place
        if rest := [place for place, leaf in enumerate(every) if isinstance(leaf, NUMERIC) and not _stands_alone(leaf)]:
            self._parts[INPUT], self._places[INPUT] = Encoder(spaces.Tuple([every[place] for place in rest])), rest
        self.dtype = self._record_type()

    @property
    def parts(self) -> dict[str, Encoder]:
        return self._parts

    def batch(self, observations: Any) -> np.ndarray:
        return self._records({name: self._parts[name].batch(part) for name, part in self._split(observations).items()})

    def one(self, observation: Any) -> np.ndarray:
        try:
            parts = self._split(observation)
        except (TypeError, LookupError) as error:
            raise UsageError(f"Expected one observation of {self.space}, but it has no part {error}.") from error
        return self._records({name: self._parts[name].one(part) for name, part in parts.items()})

    def _split(self, observation: Any) -> dict[str, Any]:
        values = [value for _, value in leaves(self.space, observation)]
        return {
            name: values[place] if isinstance(place, int) else [values[one] for one in place]
            for name, place in self._places.items()
        }

    def _record_type(self) -> np.dtype[Any]:
        return np.dtype([(name, part.dtype, part.shape) for name, part in self._parts.items()])

    def _records(self, fields: dict[str, np.ndarray]) -> np.ndarray:
        self.dtype = self._record_type()  # a part's type may have widened
        frames = np.empty(len(next(iter(fields.values()))), self.dtype)
        for name, values in fields.items():
            frames[name] = values
        return frames

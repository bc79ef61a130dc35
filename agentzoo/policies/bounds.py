"""Between a continuous space's actions and choices on a scale of ±1."""

from typing import Any

import numpy as np
from gymnasium import Space, spaces

from agentzoo.errors import UsageError
from agentzoo.games.spaces import from_numbers, leaves, to_numbers
from agentzoo.models.network import Network

#: Environments write the largest float, or the like, for no bound.
UNBOUNDED_FROM = 1e30
#: The nearest that a squashed choice comes to ±1 in float32.
EDGE = 1 - 1e-7


class Bounds:
    """A component with two bounds spans them from −1 to 1. One with fewer keeps its own scale, from its bound or 0."""

    def __init__(self, space: Space[Any]):
        self._space, boxes = space, [leaf for leaf, _ in leaves(space)]
        low, high = (np.concatenate([getattr(b, end) for b in boxes], None, dtype=float) for end in ("low", "high"))
        self.has_low, self.has_high = low > -UNBOUNDED_FROM, high < UNBOUNDED_FROM
        self.low, self.high = np.where(self.has_low, low, -np.inf), np.where(self.has_high, high, np.inf)
        self.size, self._closed = len(low), self.has_low & self.has_high
        low, high = np.where(self.has_low, low, 0), np.where(self.has_high, high, 0)
        self.centre = np.where(self._closed, (low + high) / 2, low + high)
        self.radius = np.where(self._closed, (high - low) / 2, 1)
        self._is_whole = np.concatenate([np.full(box.low.size, box.dtype.kind != "f") for box in boxes])

    def spread(self, choices: np.ndarray) -> np.ndarray:
        return self.centre + self.radius * choices

    def gather(self, values: np.ndarray) -> np.ndarray:
        return (values - self.centre) / np.where(self.radius, self.radius, 1)

    def unsquash(self, choices: np.ndarray) -> np.ndarray:
        """As `spread`, but ±1 lead to infinity where a bound is missing: by sinh, or from one bound by exp."""
        if self._closed.all():
            return self.spread(choices)
        rising = np.exp(np.arctanh(np.clip(choices, -EDGE, EDGE), dtype=float))
        up, down = self._slopes()
        return self.centre + np.where(self._closed, self.radius * choices, up * rising - down / rising)

    def squash(self, values: np.ndarray) -> np.ndarray:
        shifted = self.gather(values)
        with np.errstate(divide="ignore"):
            one_sided = np.log(np.abs(shifted)) * np.where(self.has_low, 1, -1)
        unsquashed = np.where(self.has_low | self.has_high, one_sided, np.arcsinh(shifted))
        return np.where(self._closed, shifted, np.tanh(unsquashed))

    def add_unsquashing(self, network: Network, raw: str, squashed: str) -> str:
        """`unsquash` as layers, given the layers before and after the tanh."""
        scale = (self.radius * self._closed).tolist()
        terms = [network.add("Rescaling", [squashed], scale=scale, offset=self.centre.tolist())]
        for sign, slope in () if self._closed.all() else zip((1, -1), self._slopes(), strict=True):
            network.add("Rescaling", [raw], scale=(sign * (slope > 0.0)).astype(float).tolist())
            network.add("Activation", activation="exponential")
            terms.append(network.add("Rescaling", scale=(sign * slope).tolist()))
        return network.add("Add", terms) if len(terms) > 1 else terms[0]

    def add_clipping(self, network: Network, choices: str) -> str:
        """`spread` and then the bounds, as layers."""
        values = network.add("Rescaling", [choices], scale=self.radius.tolist(), offset=self.centre.tolist())
        for kind, bound in (("Maximum", self.low), ("Minimum", self.high)):
            limit = np.clip(bound, -UNBOUNDED_FROM, UNBOUNDED_FROM).tolist()
            values = network.add(kind, [values, network.add("Rescaling", [choices], scale=0, offset=limit)])
        return values

    def actions(self, values: np.ndarray) -> Any:
        """Rows of numbers as the space's actions, within its bounds."""
        values = np.clip(np.where(self._is_whole, np.round(values), values), self.low, self.high)
        if isinstance(self._space, spaces.Box):
            return values.astype(self._space.dtype).reshape(len(values), *self._space.shape)
        return [from_numbers(self._space, iter(row)) for row in values]

    def numbers(self, action: Any) -> np.ndarray:
        values = np.array(to_numbers(self._space, action), float)
        if values.shape != (self.size,) or not np.isfinite(values).all():
            raise UsageError(f"{action!r} is not an action of {self._space}.")
        return np.clip(values, self.low, self.high)

    def description(self) -> dict[str, Any]:
        ends = {"low": self.low, "high": self.high}
        return {name: [float(np.float32(x)) if np.isfinite(x) else None for x in end] for name, end in ends.items()}

    def _slopes(self) -> tuple[np.ndarray, np.ndarray]:
        share = np.where(self.has_low | self.has_high, 1, 0.5)
        return share * ~self.has_high, share * ~self.has_low

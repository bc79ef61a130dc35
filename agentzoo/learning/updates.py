"""An update: which weights it trains, on what loss, by which optimiser, and how often."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from agentzoo.learning.tensors import Tensor, ops

#: From the networks, a minibatch and the settings, each read by attribute, to a loss and named diagnostics.
#: Each of those may be a number or have one for each row.
Loss = Callable[[Any, Any, Any], tuple[Tensor, dict[str, Tensor]]]


@dataclass(frozen=True)
class Adam:
    """Kingma and Ba 2015. Any optimiser has `slots`, the vectors that it keeps, and `step`."""

    beta_1: float = 0.9
    beta_2: float = 0.999
    epsilon: float = 1e-8
    slots = ("mean", "square")

    def step(self, gradient: Tensor, count: Tensor, mean: Tensor, square: Tensor) -> tuple[Tensor, ...]:
        """The direction of update number `count`, from 1, and then the slots."""
        mean = self.beta_1 * mean + (1 - self.beta_1) * gradient
        square = self.beta_2 * square + (1 - self.beta_2) * gradient * gradient
        correction = ops.sqrt(1 - ops.power(self.beta_2, count)) / (1 - ops.power(self.beta_1, count))
        return correction * mean * ops.rsqrt(square + self.epsilon**2), mean, square


@dataclass(frozen=True)
class Update:
    #: The name of a network, or of several.
    trains: str | tuple[str, ...]
    loss: Loss
    optimizer: Any = Adam()
    #: It runs on one minibatch in this many.
    every: int = 1
    #: The diagnostics that come back for each row, rather than as a mean for the logs.
    per_row: tuple[str, ...] = ()

    @property
    def networks(self) -> tuple[str, ...]:
        return (self.trains,) if isinstance(self.trains, str) else tuple(self.trains)


def clip_norm(gradient: Tensor, limit: float | None) -> Tensor:
    return gradient * (limit / ops.maximum(ops.sqrt(ops.sum(gradient * gradient)), limit)) if limit else gradient

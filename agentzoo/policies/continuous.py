"""Continuous actions: a Gaussian that is clipped, one that is squashed, and a fixed action with noise."""

import math
from typing import Any

import numpy as np
from gymnasium import Space

from agentzoo.learning.architectures import add_dense
from agentzoo.models.network import Network
from agentzoo.policies.bounds import Bounds
from agentzoo.policies.policy import Policy

ACTION = "The likeliest action, flattened, in the environment's units."
LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)
FIRST_LOG_STD, MIN_LOG_STD, MAX_LOG_STD = -0.5, -5.0, 2.0


class _Continuous(Policy):
    def __init__(self, space: Space[Any]):
        super().__init__(space)
        self.bounds = Bounds(space)
        #: How many numbers an action has.
        self.size = self.bounds.size

    def noise(self, rows: int, rng: np.random.Generator) -> np.ndarray:
        return rng.standard_normal((rows, self.size), np.float32)

    def description(self) -> dict[str, Any]:
        return super().description() | self.bounds.description()


class Gaussian(_Continuous):
    """Its spread is learned, and the same in every state. A draw is clipped only on its way to the environment."""

    outputs = {
        "mean": "The mean of a Gaussian, on a scale where the bounds are ±1.",
        "log_std": "The logarithm of its standard deviation.",
        "action": ACTION,
    }

    def add_head(self, network: Network, rng: np.random.Generator) -> None:
        mean = add_dense(network, self.size, rng, gain=0.01, name="mean")
        bias = [np.zeros((self.size, self.size)), np.full(self.size, FIRST_LOG_STD)]
        log_std = network.add("Dense", [network.add("Rescaling", scale=0)], bias, units=self.size, name="log_std")
        network.outputs |= {"mean": mean, "log_std": log_std, "action": self.bounds.add_clipping(network, mean)}

    def choose(self, outputs: Any, legal: np.ndarray | None, rng: np.random.Generator, explore: bool) -> np.ndarray:
        mean = outputs["mean"]
        return mean + np.exp(outputs["log_std"]) * self.noise(len(mean), rng) if explore else mean

    def random(self, rows: int, legal: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
        return math.exp(FIRST_LOG_STD) * self.noise(rows, rng)

    def log_prob(self, outputs: Any, choices: Any, legal: Any, library: Any = np) -> Any:
        deviations = (choices - outputs["mean"]) * library.exp(-outputs["log_std"])
        return library.sum(-0.5 * deviations * deviations - outputs["log_std"] - LOG_ROOT_TWO_PI, axis=1)

    def entropy(self, outputs: Any, legal: Any, library: Any = np) -> Any:
        return library.sum(outputs["log_std"] + LOG_ROOT_TWO_PI + 0.5, axis=1)

    def actions(self, choices: np.ndarray) -> Any:
        return self.bounds.actions(self.bounds.spread(choices))

    def choice(self, action: Any, drawn: Any = None) -> np.ndarray:
        values = self.bounds.numbers(action)
        is_drawn = drawn is not None and np.array_equal(self.bounds.numbers(self.action(drawn)), values)
        return drawn if is_drawn else self.bounds.gather(values).astype(np.float32)


class _WithinOne(_Continuous):
    def random(self, rows: int, legal: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
        return rng.uniform(-1, 1, (rows, self.size)).astype(np.float32)

    def actions(self, choices: np.ndarray) -> Any:
        return self.bounds.actions(self.bounds.unsquash(choices))

    def choice(self, action: Any, drawn: Any = None) -> np.ndarray:
        return self.bounds.squash(self.bounds.numbers(action)).astype(np.float32)


class Squashed(_WithinOne):
    """The tanh of a Gaussian whose mean and spread both depend on the state (Haarnoja et al. 2018)."""

    outputs = {
        "mean": "The mean of a Gaussian, whose tanh is the action on a scale where the bounds are ±1.",
        "log_std": "The logarithm of its standard deviation.",
        "action": ACTION,
    }

    def add_head(self, network: Network, rng: np.random.Generator) -> None:
        features, middle = network.output, (MAX_LOG_STD + MIN_LOG_STD) / 2
        mean = add_dense(network, self.size, rng, features, name="mean")
        action = self.bounds.add_unsquashing(network, mean, network.add("Activation", activation="tanh"))
        add_dense(network, self.size, rng, features, activation="tanh")
        log_std = network.add("Rescaling", scale=MAX_LOG_STD - middle, offset=middle, name="log_std")
        network.outputs |= {"mean": mean, "log_std": log_std, "action": action}

    def choose(self, outputs: Any, legal: np.ndarray | None, rng: np.random.Generator, explore: bool) -> np.ndarray:
        mean = outputs["mean"]
        return np.tanh(mean + np.exp(outputs["log_std"]) * self.noise(len(mean), rng) if explore else mean)

    @staticmethod
    def sample(outputs: Any, noise: Any, library: Any = np) -> tuple[Any, Any]:
        """The choice that standard normal `noise` gives, and its log-probability."""
        raw = outputs["mean"] + library.exp(outputs["log_std"]) * noise
        gaussian = -0.5 * noise * noise - outputs["log_std"] - LOG_ROOT_TWO_PI
        # The logarithm of tanh's slope, in a form that holds where 1 − tanh² rounds to zero.
        slope = 2 * (math.log(2) - library.abs(raw) - library.log1p(library.exp(-2 * library.abs(raw))))
        return library.tanh(raw), library.sum(gaussian - slope, axis=1)


class Deterministic(_WithinOne):
    """It explores by adding Gaussian noise of `spread`, on the scale of ±1."""

    outputs = {"choice": "The action on a scale where the bounds are ±1.", "action": ACTION}

    def __init__(self, space: Space[Any], spread: float = 0.1):
        super().__init__(space)
        self.spread = spread

    def add_head(self, network: Network, rng: np.random.Generator) -> None:
        raw = add_dense(network, self.size, rng)
        choice = network.add("Activation", activation="tanh", name="choice")
        network.outputs |= {"choice": choice, "action": self.bounds.add_unsquashing(network, raw, choice)}

    def choose(self, outputs: Any, legal: np.ndarray | None, rng: np.random.Generator, explore: bool) -> np.ndarray:
        choices = outputs["choice"]
        return np.clip(choices + self.spread * self.noise(len(choices), rng), -1, 1) if explore else choices

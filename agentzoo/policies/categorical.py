"""Discrete, multi-discrete and binary actions: each component is drawn from logits of its own."""

from typing import Any

import numpy as np
from gymnasium import Space, spaces

from agentzoo.errors import UsageError
from agentzoo.games.spaces import all_ranges, allowed_choices, from_numbers, to_numbers
from agentzoo.learning.architectures import add_dense
from agentzoo.models.network import Network
from agentzoo.policies.greedy import best_legal
from agentzoo.policies.policy import Policy

#: Its exponential is exactly zero, and unlike −∞ it gives no NaN when multiplied by that.
IMPOSSIBLE = -1e30


class Categorical(Policy):
    outputs = {"logits": "The logit of each choice, with the choices of each component of an action end to end."}
    keeps_masks = True

    def __init__(self, space: Space[Any]):
        super().__init__(space)
        self._starts, self._counts = all_ranges(space)
        #: [components, most choices]: which of those choices exist, and where their logits are.
        self._exists = np.arange(self._counts.max()) < self._counts[:, None]
        self._places = np.cumsum(self._exists).reshape(self._exists.shape).astype(np.int32) - 1

    def add_head(self, network: Network, rng: np.random.Generator) -> None:
        network.outputs["logits"] = add_dense(network, int(self._counts.sum()), rng, gain=0.01, name="logits")

    def choose(self, outputs: Any, legal: np.ndarray | None, rng: np.random.Generator, explore: bool) -> np.ndarray:
        scores = self._by_component(outputs["logits"], IMPOSSIBLE, np)
        scores = scores + rng.gumbel(size=scores.shape) if explore else scores
        return best_legal(scores, None if legal is None else self._by_component(legal, False, np))

    def random(self, rows: int, legal: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
        return self.choose({"logits": np.zeros((rows, self._counts.sum()))}, legal, rng, explore=True)

    def log_probabilities(self, outputs: Any, legal: Any, library: Any = np) -> Any:
        """[rows, components, most choices]."""
        logits = outputs["logits"] if legal is None else library.where(legal > 0, outputs["logits"], IMPOSSIBLE)
        logits = self._by_component(logits, IMPOSSIBLE, library)
        logits = logits - library.max(logits, axis=2, keepdims=True)
        return logits - library.log(library.sum(library.exp(logits), axis=2, keepdims=True))

    def log_prob(self, outputs: Any, choices: Any, legal: Any, library: Any = np) -> Any:
        chosen = library.equal(choices[:, :, None], np.arange(self._counts.max(), dtype=np.float32))
        return library.sum(library.where(chosen, self.log_probabilities(outputs, legal, library), 0.0), axis=(1, 2))

    def entropy(self, outputs: Any, legal: Any, library: Any = np) -> Any:
        logs = self.log_probabilities(outputs, legal, library)
        return -library.sum(library.exp(logs) * logs, axis=(1, 2))

    def legal(self, masks: Any) -> np.ndarray | None:
        return None if masks is None else allowed_choices(self.space, self._counts, masks)

    def actions(self, choices: np.ndarray) -> Any:
        if isinstance(self.space, spaces.Discrete):
            return choices[:, 0] + self._starts[0]
        return [self.action(choice) for choice in choices]

    def action(self, choice: Any) -> Any:
        return from_numbers(self.space, iter(choice + self._starts))

    def choice(self, action: Any, drawn: Any = None) -> np.ndarray:
        digits = np.array(to_numbers(self.space, action)) - self._starts
        if digits.shape != self._counts.shape or np.any((digits < 0) | (digits >= self._counts) | (digits % 1 != 0)):
            raise UsageError(f"{action!r} is not an action of {self.space}.")
        return digits.astype(np.int64)

    def description(self) -> dict[str, Any]:
        return super().description() | {"choices": self._counts.tolist()}

    def _by_component(self, values: Any, padding: Any, library: Any) -> Any:
        if self._exists.all():
            return library.reshape(values, (-1, *self._exists.shape))
        return library.where(self._exists, library.take(values, self._places, axis=1), padding)

"""Acting on Q-values: greedily, ε-greedily, or by Boltzmann sampling."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

import numpy as np
from gymnasium import Space

from agentzoo.games.spaces import ActionIndex, require_legal_action
from agentzoo.policies.policy import Policy
from agentzoo.settings import Positive, Settings, Share, setting


class ExplorationSettings(Settings, kw_only=True):
    """Exploration."""

    policy: Annotated[
        Literal["auto", "greedy", "epsilon-greedy", "boltzmann"],
        setting("auto (ε-greedy while learning, else greedy), greedy, epsilon-greedy or boltzmann.", "user"),
    ] = "auto"
    epsilon: Annotated[Share | None, setting("A fixed ε, in place of the schedule.", "user")] = None
    epsilon_start: Annotated[
        Share | None, setting("ε at the start: by default 1, or epsilon_final when starting from weights.", "user")
    ] = None
    epsilon_final: Annotated[Share, setting("ε once it has decayed.")] = 0.02
    epsilon_fraction: Annotated[Share, setting("The share of the run over which ε decays.")] = 0.2
    temperature: Annotated[Positive, setting("Temperature of Boltzmann sampling.")] = 1.0


class EpsilonGreedy(Policy):
    """Each combination of a countable space's actions, or each in `subset`, has one value."""

    def __init__(self, space: Space[Any], subset: Sequence[int] = ()):
        super().__init__(space)
        self._index = ActionIndex(space, subset)
        self.count = self._index.n
        self.epsilon = 0.0
        #: For Boltzmann sampling in place of the best.
        self.temperature: float | None = None

    def choose(self, outputs: Any, legal: np.ndarray | None, rng: np.random.Generator, explore: bool) -> np.ndarray:
        scores = outputs
        if explore and self.temperature:
            scores = scores / self.temperature + rng.gumbel(size=scores.shape)
        if explore and self.epsilon and len(exploring := (rng.random(len(scores)) < self.epsilon).nonzero()[0]):
            scores[exploring] = rng.random((len(exploring), self.count))
        return best_legal(scores, legal)

    def random(self, rows: int, legal: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
        return best_legal(rng.random((rows, self.count)), legal)

    def legal(self, masks: Any) -> np.ndarray | None:
        return self._index.legal(masks)

    def actions(self, choices: np.ndarray) -> Any:
        return self._index.actions(choices)

    def action(self, choice: Any) -> Any:
        return self._index.action(choice)

    def choice(self, action: Any, drawn: Any = None) -> int:
        return self._index.index(action)


def best_legal(scores: np.ndarray, legal: np.ndarray | None) -> np.ndarray:
    if legal is not None:
        require_legal_action(legal)
        scores = np.where(legal, scores, -np.inf)
    return scores.argmax(axis=-1)

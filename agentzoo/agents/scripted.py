"""The base of hand-written rules that play a whole batch of episodes at once."""

from typing import Any

import numpy as np

from agentzoo.agent import Agent
from agentzoo.games.spaces import ActionIndex


class ScriptedAgent(Agent):
    """Takes the legal action that `worth` rates highest, and the first among equals."""

    def __init__(self, observation_space: Any, action_space: Any, **settings: Any):
        super().__init__(observation_space, action_space, **settings)
        self._index = ActionIndex(self.action_space)
        self.reset()

    def worth(self, observations: np.ndarray, slots: np.ndarray) -> np.ndarray:
        """[rows, actions]. `slots` numbers the rows' episodes; the first call after `reset` has them all."""
        raise NotImplementedError(f"{type(self).__name__} must define worth(observations, slots)")

    def chose(self, choices: np.ndarray, slots: np.ndarray) -> None:
        """Called with the column that each row took, for a rule that keeps a record."""

    def act(self, observation: Any, mask: Any = None) -> Any:
        return self._index.action(self._choose(np.asarray(observation)[None], None if mask is None else [mask])[0])

    def act_batch(self, observations: Any, masks: Any = None, slots: Any = None) -> Any:
        return self._index.actions(self._choose(observations, masks, slots))

    def _choose(self, observations: np.ndarray, masks: Any, slots: np.ndarray | None = None) -> np.ndarray:
        slots = np.arange(len(observations)) if slots is None else slots
        worth, legal = self.worth(observations, slots), self._index.legal(masks)
        choices: np.ndarray = (worth if legal is None else np.where(legal, worth, -np.inf)).argmax(axis=1)
        self.chose(choices, slots)
        return choices

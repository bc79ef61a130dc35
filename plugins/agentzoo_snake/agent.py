"""The zoo's best at snake: a Q-network that chooses among the moves that a safety rule leaves."""

from typing import Annotated, Any

import numpy as np
from gymnasium import Space

import agentzoo
from agentzoo.learning import Batch
from agentzoo.models import Network
from agentzoo_snake.lanes import SAFE_FLAGS, VIEW_WIDTH, mirrored

BLINDFOLD = "blindfold"


class SnakeSettings(agentzoo.DQNSettings, kw_only=True):
    safety: Annotated[bool, agentzoo.setting("Take only safe moves; off, the network plays alone.", "user")] = True
    unsafe_share: Annotated[
        float, agentzoo.setting("The share of each batch that teaches the network which moves are unsafe.", ge=0, lt=1)
    ] = 0.125


class SnakeAgent(agentzoo.DQNAgent):
    """A Q-network that finds the food, within a hand-written rule that keeps a path through every cell open."""

    Settings = SnakeSettings

    @classmethod
    def misfit(cls, observation_space: Space[Any], action_space: Space[Any]) -> str | None:
        fits = observation_space.shape == (VIEW_WIDTH,) and getattr(action_space, "n", 0) == 3
        return None if fits else "plays snake-v0 with view=lanes and actions=relative"

    def new_network(self) -> Network:
        network = super().new_network()
        return network if network.find(BLINDFOLD) else _blindfolded(network)

    def build_network(self, design: Any) -> Network:
        """Blindfolded here already, as the agent keeps the normaliser of this very network up to date."""
        return _blindfolded(super().build_network(design))

    def restrict(self, frames: np.ndarray, legal: np.ndarray | None) -> np.ndarray | None:
        if not self.settings.safety:
            return legal
        allowed = np.ones((len(frames), 3), bool) if legal is None else legal
        safe = allowed & (frames[:, SAFE_FLAGS:] > 0)
        return np.where(safe.any(axis=1, keepdims=True), safe, allowed)

    def update(self, batch: Batch, updates: int, blend: float = 0.0) -> Any:
        """Under the rule it never takes an unsafe move, so some rows are rewritten as one that ended the game.

        Half the rows are mirrored, since the lanes turn the other way at some sizes.
        """
        assert batch.next_inputs is not None
        flipped = slice(None, None, 2)
        for views in (batch.inputs, batch.next_inputs):
            views[flipped] = mirrored(views[flipped])
        batch.actions[flipped] = 2 - batch.actions[flipped]
        if batch.next_legal is not None:
            batch.next_legal[flipped] = batch.next_legal[flipped, ::-1]
        if self.settings.safety:
            unsafe = batch.inputs.reshape(len(batch.actions), -1)[:, -3:] == 0
            rows = np.flatnonzero(unsafe.any(axis=1) & (self.rng.random(len(unsafe)) < self.settings.unsafe_share))
            batch.actions[rows] = (unsafe[rows] * self.rng.random((len(rows), 3))).argmax(axis=1)
            batch.returns[rows], batch.discounts[rows] = 0, 0
        return super().update(batch, updates, blend)


def _blindfolded(inner: Network) -> Network:
    """Blind to the rule's verdicts, so that its own score is its own."""
    network = Network(inner.input_shape)
    network.add("Rescaling", scale=[float(place < SAFE_FLAGS) for place in range(VIEW_WIDTH)], name=BLINDFOLD)
    network.extend(inner)
    return network

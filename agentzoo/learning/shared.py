"""A network that several processes train at once without locks (Mnih et al. 2016)."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from agentzoo.errors import NonFiniteError
from agentzoo.learning.forks import claim_backend
from agentzoo.learning.layout import Layout, join
from agentzoo.learning.networks import UNIT, set_value_unit, value_unit
from agentzoo.learning.replay import Batch
from agentzoo.models.network import Network

DECAY, RMS_EPSILON = 0.99, 1e-8


class SharedNetwork:
    """`vectors` holds the online weights, the target's, and RMSProp's mean squares: in memory that may be shared."""

    def __init__(self, network: Network, vectors: np.ndarray | None = None):
        """Without `vectors`, it starts from the network's weights. Either way the network then reads them here."""
        places = {(layer.name, i): weight for layer in network.layers for i, weight in enumerate(layer.weights)}
        self._layout = Layout({place: weight.shape for place, weight in places.items()})
        if vectors is None:
            start = join(places.values())
            vectors = np.array([start, start, np.zeros_like(start)])
        self.vectors, self.online, self.target = vectors, network, network.copy()
        for bound, vector in zip((self.online, self.target), vectors, strict=False):
            views = self._layout.split(vector)
            for layer in bound.layers:
                layer.weights = [views[layer.name, index] for index in range(len(layer.weights))]
        self._traced: Any = None
        self._compiled: dict[int, Callable[..., np.ndarray]] = {}

    def copy_to_target(self) -> None:
        self.vectors[1] = self.vectors[0]

    def update(self, batch: Batch, learning_rate: float, settings: Any) -> tuple[float, float]:
        """One step towards the target network's values. Returns the loss and the mean Q."""
        assert batch.next_inputs is not None
        claim_backend()
        unit, self.target.offset = value_unit(self.online), self.online.offset
        if self.target.find(UNIT):
            set_value_unit(self.target, unit)
        goals = (batch.returns + batch.discounts * batch.best_of(self.target(batch.next_inputs))) / unit
        online, _, square = self.vectors
        arrays = [
            online,
            self.online.rounded(batch.inputs).astype(np.float32, copy=False),
            np.array([batch.actions, goals], np.float32),
        ]
        output = self._compiled[len(goals)](*arrays) if len(goals) in self._compiled else self._first(arrays, settings)
        if not np.isfinite(output).all():
            raise NonFiniteError("The loss is not finite: try a lower learning_rate.")
        gradient = output[2:]
        # From a private copy, so that another process cannot make the divisor smaller than this gradient's share.
        updated = DECAY * square + (1 - DECAY) * gradient * gradient
        square[:] = updated
        online -= np.float32(learning_rate) * gradient / np.sqrt(updated + RMS_EPSILON)
        return float(output[0]), float(output[1]) * unit

    def _first(self, arrays: list[np.ndarray], settings: Any) -> np.ndarray:
        from agentzoo.learning import backend, losses
        from agentzoo.learning.losses import ops
        from agentzoo.learning.traced import trace

        rows = len(arrays[1])
        traced = self._traced or trace(self.online, backend.choose_device(settings.device), settings.precision, rows)

        def slope(state: backend.State, online: Any, inputs: Any, columns: Any) -> tuple[backend.State, Any]:
            def loss(flat: Any) -> tuple[Any, Any]:
                weights = self._layout.split(flat, ops)
                weights |= {place: ops.stop_gradient(weights[place]) for place in traced.fixed}
                predicted = losses.pick(traced(weights, inputs), columns[0])
                mean = ops.mean(losses.td_loss(predicted, columns[1][:, None], getattr(losses, settings.loss)))
                return mean, ops.stack([mean, ops.mean(predicted)])

            gradient, figures = traced.gradient(loss, online)
            if settings.gradient_clip:
                gradient = losses.clip_norm(gradient, settings.gradient_clip)
            return {}, ops.concatenate([figures, gradient])

        self._traced = traced
        self._compiled[rows] = backend.Compiler({}, traced.fused, traced.device).compile(slope, arrays)
        with backend.silenced():
            return self._compiled[rows](*arrays)

"""The one learner: many gradient updates in one compiled call.

All trained weights live in one flat vector, so that a call moves few arrays, and the `Network` that picks
actions reads its weights as views of that vector.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from agentzoo.errors import NonFiniteError, UsageError
from agentzoo.learning import backend, losses
from agentzoo.learning.forks import claim_backend
from agentzoo.learning.layout import Layout, join
from agentzoo.learning.losses import Tensor, ops
from agentzoo.learning.networks import UNIT, set_value_unit, value_unit
from agentzoo.learning.replay import Batch
from agentzoo.learning.traced import Evaluator, trace
from agentzoo.models.network import Network

INITIAL_NOISE = 0.5
#: XLA joins this many gradients by copying memory, and fewer element by element.
FAST_JOIN_FROM = 9
#: Convolutions over this many rows are faster compiled than in NumPy, and over more they outgrow the cache.
COMPILED_FROM, COMPILED_AT_ONCE = 4, 128


@dataclass
class Rule:
    double: bool = False
    loss: str = "squared"
    gradient_clip: float | None = None
    noisy: bool = False
    device: str = "auto"
    precision: str = "auto"


class Outcome(NamedTuple):
    loss: float
    mean_q: float
    errors: np.ndarray


def _beside(work: Callable[[], np.ndarray], meanwhile: Callable[[], None] | None) -> np.ndarray:
    if meanwhile is None:
        return work()
    with ThreadPoolExecutor(1) as thread:
        working = thread.submit(work)
        meanwhile()
        return working.result()


class Learner:
    def __init__(self, network: Network, rule: Rule, batch_size: int):
        """Takes over the network's weights, and keeps them current."""
        claim_backend()
        size = sum(weight.size for layer in network.layers for weight in layer.weights)
        backend.choose_threads(np.inf if network.has_convolutions else batch_size * size)
        self.rule, self._network = rule, network
        self._values = trace(network, backend.choose_device(rule.device), rule.precision, batch_size)
        trained, fixed = dict(self._values.trained), self._values.fixed
        if not trained:
            raise UsageError("The network has no trainable weights.")
        noisy = [layer for layer in network.layers if rule.noisy and layer.kind == "Dense" and layer.trainable]
        self._noise = Layout({layer.name: (sum(layer.weights[0].shape),) for layer in noisy})
        for layer in noisy:
            for index, weight in enumerate(layer.weights):
                trained[layer.name, index, "noise"] = np.full_like(weight, INITIAL_NOISE / len(layer.weights[0]) ** 0.5)
        self._stored = sum(array.size for array in trained.values())  # checkpoints leave the spare values out
        trained |= {("spare", i): np.zeros(1) for i in range(len(trained), FAST_JOIN_FROM)}
        self._trained, self._fixed = (
            Layout({key: array.shape for key, array in part.items()}) for part in (trained, fixed)
        )

        self._weights, self._fixed_weights = join(trained.values()), join(fixed.values())
        self._bind(network, self._weights)
        #: The network to act with while learning: with noisy layers, one draw of their noise.
        self.explorer = network.copy() if noisy else network
        self._explorer_weights = self._weights.copy() if noisy else self._weights
        self._bind(self.explorer, self._explorer_weights)
        self._count = 0
        zeros = np.zeros_like(self._weights)
        start = {"online": self._weights, "target": self._weights, "mean": zeros, "square": zeros}
        self._compiler = backend.Compiler(start, self._values.fused, self._values.device)
        self._compiled: dict[Any, Callable[..., np.ndarray]] = {}
        self._evaluator = Evaluator(self._values, self.explorer) if network.has_convolutions else None

    @property
    def precision(self) -> str:
        return "bfloat16" if self._values.bfloat16 else "float32"

    def explore(self, inputs: np.ndarray) -> np.ndarray:
        """The explorer's outputs, by the fastest way. Each number of rows may be compiled once."""
        if self._evaluator is None or len(inputs) < COMPILED_FROM:
            return self.explorer(inputs)
        starts = range(0, len(inputs), COMPILED_AT_ONCE)
        return np.concatenate([self._evaluator(inputs[start : start + COMPILED_AT_ONCE]) for start in starts])

    def update(
        self,
        batch: Batch,
        updates: int,
        learning_rate: float,
        blend: float,
        rng: np.random.Generator,
        meanwhile: Callable[[], None] | None = None,
    ) -> Outcome:
        """Move the target network `blend` of the way to the online one, then learn from `updates` equal parts.

        `meanwhile` runs beside the updates and sees the weights from before them, so timing never shows in a result.
        """
        claim_backend()
        network, rows, unit = self._network, len(batch.actions), value_unit(self._network)
        self._match_explorer()
        parts = (updates, rows // updates)
        small = {
            "controls": np.array([learning_rate, blend, self._count]),
            "fixed": self._fixed_weights,
            "columns": np.array([batch.actions, batch.returns / unit, batch.discounts, batch.weights]).reshape(
                4, *parts
            ),
        }
        if batch.next_legal is not None:
            small["legal"] = batch.next_legal.reshape(*parts, -1)
        if batch.policies is not None:
            small["policies"] = batch.policies.reshape(*parts, -1)
        if self._noise.size:
            normal = rng.standard_normal((updates + 1, self._noise.size), np.float32)
            small["noise"] = np.sign(normal) * np.sqrt(np.abs(normal))
        arrays = [join(small.values()), network.rounded(batch.inputs).reshape(*parts, *batch.inputs.shape[1:])]
        arrays += [] if batch.next_inputs is None else [network.rounded(batch.next_inputs)]
        key = (
            parts,
            *small,
            *(array.dtype for array in arrays),
            self.rule.double,
            self.rule.loss,
            self.rule.gradient_clip,
        )
        if key in self._compiled:
            output = _beside(lambda: self._compiled[key](*arrays), meanwhile)
        else:
            layout = Layout({name: array.shape for name, array in small.items()})
            self._compiled[key] = self._compiler.compile(
                lambda state, packed, *inputs: self._step(state, layout.split(packed, ops), *inputs), arrays
            )
            with backend.silenced():  # XLA announces its first compilation, whatever the log level
                output = self._compiled[key](*arrays)
            if meanwhile:
                meanwhile()
        if not np.isfinite(output).all():
            raise NonFiniteError(f"The loss is not finite after {self._count:,} updates: try a lower learning_rate.")
        size = len(self._weights)
        self._weights[:] = output[2 + rows :][:size]
        if self._noise.size:
            self._explorer_weights[:] = output[-size:]
        if self._evaluator:
            self._evaluator.refresh()
        self._count += updates
        return Outcome(float(output[0]), float(output[1]) * unit, output[2 : 2 + rows])

    def get_state(self) -> dict[str, Any]:
        vectors = {**self._compiler.read(), "explorer": self._explorer_weights}
        return {name: vector[: self._stored] for name, vector in vectors.items()} | {"count": self._count}

    def set_state(self, state: dict[str, Any]) -> None:
        spare = np.zeros(self._trained.size - self._stored)
        vectors = {name: join([vector, spare]) for name, vector in state.items() if name != "count"}
        self._compiler.write({name: vector for name, vector in vectors.items() if name != "explorer"})
        self._count = state["count"]
        self._explorer_weights[:], self._weights[:] = vectors["explorer"], vectors["online"]
        if self._evaluator:
            self._evaluator.refresh()

    def _match_explorer(self) -> None:
        self.explorer.offset = self._network.offset
        if self._network.find(UNIT):
            set_value_unit(self.explorer, value_unit(self._network))

    def _bind(self, network: Network, flat: np.ndarray) -> None:
        views = self._trained.split(flat) | self._fixed.split(self._fixed_weights)
        for layer in network.layers:
            layer.weights = [views[layer.name, index] for index in range(len(layer.weights))]

    def _perturbed(self, flat: Tensor, noise: Tensor | None) -> dict[Any, Tensor]:
        """Factorised Gaussian noise (Fortunato et al. 2018)."""
        weights = self._trained.split(flat, ops)
        for name, drawn in {} if noise is None else self._noise.split(noise, ops).items():
            fan_in = self._trained.shapes[name, 0][0]
            for index, factor in enumerate([drawn[:fan_in, None] * drawn[fan_in:], drawn[fan_in:]]):
                if (name, index) in weights:
                    weights[name, index] += weights[name, index, "noise"] * factor
        return weights

    def _descend(
        self, online: Tensor, mean: Tensor, square: Tensor, gradient: Tensor, count: Tensor, learning_rate: Tensor
    ) -> tuple[Tensor, ...]:
        if self.rule.gradient_clip:
            gradient = losses.clip_norm(gradient, self.rule.gradient_clip)
        mean, square, direction = losses.adam(mean, square, gradient, count)
        return online - learning_rate * direction, mean, square

    def _step(
        self, state: backend.State, small: dict[str, Tensor], inputs: Tensor, next_inputs: Tensor | None = None
    ) -> tuple[backend.State, Tensor]:
        rule, (updates, size) = self.rule, inputs.shape[:2]
        learning_rate, blend, count = ops.unstack(small["controls"])
        actions, returns, discounts, importance = ops.unstack(small["columns"])
        fixed, noise = self._fixed.split(small["fixed"], ops), small.get("noise")
        target = (1 - blend) * state["target"] + blend * state["online"]
        if next_inputs is not None:  # the target network stands still, so all its values come in one pass
            next_values = self._values(self._trained.split(target, ops) | fixed, next_inputs)
            next_values = ops.reshape(next_values, (updates, size, *next_values.shape[1:]))
            next_inputs = ops.reshape(next_inputs, inputs.shape)

        descend = self._descend if self._values.fused else backend.fused(self._descend)

        def one_update(carry: tuple[Tensor, ...], i: Tensor) -> tuple[tuple[Tensor, ...], Tensor]:
            online, mean, square = carry
            goal = returns[i][:, None]
            if next_inputs is not None:
                selecting = next_values[i]
                if rule.double:
                    selecting = self._values(self._trained.split(online, ops) | fixed, next_inputs[i])
                legal = small["legal"][i] if "legal" in small else None
                goal = losses.targets(returns[i], discounts[i], next_values[i], selecting, legal)

            def loss(flat: Tensor) -> tuple[Tensor, Tensor]:
                weights = self._perturbed(flat, None if noise is None else noise[i]) | fixed
                values = self._values(weights, inputs[i])
                predicted = losses.pick(values, actions[i])
                each = importance[i] * losses.td_loss(predicted, goal, getattr(losses, rule.loss))
                if "policies" in small:
                    each += losses.cross_entropy(values[:, :-1, 0], small["policies"][i])
                q = ops.mean(predicted, axis=1)
                return ops.mean(each), ops.stack([each, q, ops.abs(ops.mean(goal, axis=1) - q)])

            gradient, figures = self._values.gradient(loss, online)
            return descend(online, mean, square, gradient, count + ops.cast(i + 1, "float32"), learning_rate), figures

        carry = (state["online"], state["mean"], state["square"])
        (online, mean, square), figures = backend.scan(one_update, carry, updates)
        output = [ops.mean(figures[:, :2], axis=(0, 2)), figures[:, 2], online]
        if noise is not None:
            output += self._perturbed(online, noise[-1]).values()
        state = {"online": online, "target": target, "mean": mean, "square": square}
        return state, ops.concatenate([ops.reshape(part, (-1,)) for part in output])

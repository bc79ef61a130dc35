"""A round of updates as one function for the backend to compile."""

import collections
import functools
import math
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

from agentzoo.errors import UsageError
from agentzoo.learning import backend as backends
from agentzoo.learning.backend import State
from agentzoo.learning.layout import join
from agentzoo.learning.packing import Packed, map_columns
from agentzoo.learning.tensors import Tensor, ops, tracing_in
from agentzoo.learning.traced import COMPILED_FROM, Evaluator, Traced, TracedInKeras, choose_precision, needs_keras
from agentzoo.learning.updates import Update, clip_norm
from agentzoo.learning.weights import WeightVector, places
from agentzoo.models.network import Network

#: One update's vectors by name: `online`, its optimiser's slots, and perhaps `target`.
Vectors = dict[str, Tensor]
#: The name of each piece of a vector of diagnostics, its length, and whether it is kept by row.
Legend = list[tuple[str, int, bool]]


class Program:
    """A compiled call whose output is diagnostics and then weights, or a gradient."""

    def __init__(self, call: Callable[..., np.ndarray], legend: Legend):
        self.run = call
        positions: dict[tuple[str, bool], list[int]] = collections.defaultdict(list)
        self.diagnostics_size = 0
        for name, size, by_row in legend:
            positions[name, by_row] += range(self.diagnostics_size, self.diagnostics_size + size)
            self.diagnostics_size += size
        self._positions = {key: np.array(where) for key, where in positions.items()}

    def diagnostics(self, output: np.ndarray) -> tuple[dict[str, float], dict[str, np.ndarray]]:
        pieces = [(name, by_row, output[where]) for (name, by_row), where in self._positions.items()]
        means = {name: math.fsum(values.tolist()) / len(values) for name, by_row, values in pieces if not by_row}
        return means, {name: values for name, by_row, values in pieces if by_row}


class _Watched:
    """Settings that remember which of them were read, since a compiled call has those values built in."""

    def __init__(self, settings: Any):
        self._settings, self._read = settings, list[str]()

    def __getattr__(self, name: str) -> Any:
        value = getattr(self._settings, name)
        self._read += [] if name in self._read else [name]
        return value

    def values_read(self) -> tuple[Any, ...]:
        return tuple(getattr(self._settings, name) for name in self._read)


class FusedUpdates:
    def __init__(
        self,
        networks: dict[str, Any],
        updates: list[Update],
        targets: set[str],
        prepare: Callable[..., dict[str, Any]] | None,
        settings: Any,
        precision: str | None,
    ):
        self._networks, self._updates, self._targets, self._prepare = networks, updates, targets, prepare
        self._settings, weights = _Watched(settings), places(networks)
        layered = {name: network for name, network in networks.items() if isinstance(network, Network)}
        convolves = any(network.has_convolutions for network in layered.values())
        self._backend = backend = backends.load(through_keras := needs_keras(networks.values(), settings))
        backend.choose_threads(np.inf if convolves else settings.batch_size * sum(w.size for w in weights.values()))
        self._device = backends.choose_device(backend, settings.device)
        #: Whether XLA compiles all of it. On a CPU, oneDNN's convolutions are faster.
        self._all_xla = self._device != "cpu" or not convolves
        self.precision = choose_precision(list(layered.values()), self._device, settings, precision)
        kind = TracedInKeras if through_keras else Traced
        self._traced = {name: kind(network, self.precision == "bfloat16") for name, network in layered.items()}

        self._trained: list[WeightVector] = []
        for update in updates:
            own = [place for name in update.networks for place in places({name: networks[name]})]
            own = [place for place in own if len(place) == 1 or place[1:] in self._traced[place[0]].trainable]
            if not own or not weights.keys() >= set(own):
                raise UsageError(f"{update.trains} has no trainable weights, or more than one update trains it.")
            self._trained.append(WeightVector({place: weights.pop(place) for place in own}, is_trained=True))
        self.fixed = WeightVector(weights)
        start: State = {}
        for number, (update, vector) in enumerate(zip(updates, self._trained, strict=True)):
            copies = ("online", "target") if targets & set(update.networks) else ("online",)
            start |= {(name, number): vector.flat for name in copies}
            start |= {(name, number): np.zeros_like(vector.flat) for name in update.optimizer.slots}
        for vector in (*self._trained, self.fixed):
            vector.bind(networks)
        self._compiler = backend.Compiler(start, self._all_xla, self._device)
        self._programs: dict[Any, Program] = {}
        self._evaluators: dict[Network, Evaluator] = {}
        self._period = math.lcm(*(update.every for update in updates))

    def program(self, packed: Packed, updates: int, count: int, moves_targets: bool) -> Program:
        options = (updates, count % self._period, moves_targets)
        return self._compiled(packed, options, functools.partial(self._round, packed, *options))

    def gradient_program(self, packed: Packed) -> Program:
        return self._compiled(packed, "gradient", functools.partial(self._bare_gradient, packed))

    def _compiled(self, packed: Packed, options: Any, function: Callable[..., Any]) -> Program:
        if found := self._programs.get((packed.signature, options, self._settings.values_read())):
            return found
        legend: Legend = []
        with tracing_in(self._backend):
            program = Program(self._compiler.compile(functools.partial(function, legend), packed.arrays), legend)
        self._programs[packed.signature, options, self._settings.values_read()] = program
        return program

    def _round(
        self, packed: Packed, updates: int, phase: int, moves_targets: bool, legend: Legend, state: Any, *arrays: Tensor
    ) -> tuple[State, Tensor]:
        batch, own = packed.unpack(*arrays)
        learning_rate, sync, tau, count = ops.unstack(own["controls"])
        fixed = self.fixed.layout.split(own["fixed"], ops)
        start = [{name: v for (name, owner), v in state.items() if owner == n} for n in range(len(self._updates))]
        start = [_moved_target(vectors, sync) for vectors in start]
        if self._prepare:
            batch |= self._prepare(self._nets(start, fixed), SimpleNamespace(**batch), self._settings)
        parts = map_columns(lambda column: ops.reshape(column, (updates, -1, *column.shape[1:])), batch)
        legends: dict[int, Legend] = {}

        def steps(changing: list[Vectors], first: Tensor, length: int) -> tuple[list[Vectors], Tensor]:
            """The updates that are due on each of `length` minibatches."""
            vectors, figures = [still | moving for still, moving in zip(start, changing, strict=True)], []
            legends[length] = []
            for offset in range(length):
                minibatch = SimpleNamespace(**map_columns(lambda column: column[first + offset], parts))  # noqa: B023
                for number, update in enumerate(self._updates):
                    if (phase + offset) % update.every == 0:
                        gradient, seen = self._slope(number, vectors, fixed, minibatch, legends[length])
                        taken = (count + ops.cast(first + offset, "float32")) / update.every + 1
                        vectors[number] = self._descend(update, vectors[number], gradient, taken, learning_rate)
                        vectors[number] = _moved_target(vectors[number], tau) if moves_targets else vectors[number]
                        figures.append(seen)
            kept = [{name: new[name] for name in old} for new, old in zip(vectors, changing, strict=True)]
            return kept, ops.concatenate(figures or [np.zeros(0, np.float32)])

        changing = [{name: v for name, v in one.items() if moves_targets or name != "target"} for one in start]
        (blocks, rest), period, output = divmod(updates, self._period), self._period, []
        if blocks:
            changing, figures = self._backend.scan(lambda carry, i: steps(carry, i * period, period), changing, blocks)
            output.append(ops.reshape(figures, (-1,)))
        if rest:
            changing, figures = steps(changing, blocks * period, rest)
            output.append(figures)
        legend[:] = legends.get(period, []) * blocks + legends.get(rest, [])
        ended = [still | moving for still, moving in zip(start, changing, strict=True)]
        state = {(name, number): vector for number, vectors in enumerate(ended) for name, vector in vectors.items()}
        return state, ops.concatenate([*output, *(vectors["online"] for vectors in ended)])

    def _slope(self, number: int, vectors: list[Vectors], fixed: Any, batch: Any, legend: Legend) -> tuple[Tensor, ...]:
        def loss(flat: Tensor) -> tuple[Tensor, Tensor]:
            at = [own | {"online": flat} if other == number else own for other, own in enumerate(vectors)]
            return self._loss(number, self._nets(at, fixed), batch, legend)

        return self._backend.gradient(loss, vectors[number]["online"], self._all_xla and self._device == "cpu")

    def _loss(self, number: int, nets: Any, batch: Any, legend: Legend) -> tuple[Tensor, Tensor]:
        update = self._updates[number]
        loss, diagnostics = update.loss(nets, batch, self._settings)
        named = {f"{update.networks[0]}_loss" if number else "loss": (loss := ops.mean(loss)), **diagnostics}
        pieces = {name: ops.reshape(v if name in update.per_row else ops.mean(v), (-1,)) for name, v in named.items()}
        legend += [(name, piece.shape[0], name in update.per_row) for name, piece in pieces.items()]
        return loss, ops.concatenate([ops.cast(piece, "float32") for piece in pieces.values()])

    def _descend(self, update: Update, vectors: Vectors, gradient: Tensor, count: Tensor, rate: Tensor) -> Vectors:
        names, limit = ("online", *update.optimizer.slots), self._settings.gradient_clip

        def descend(gradient: Tensor, count: Tensor, rate: Tensor, online: Tensor, *slots: Tensor) -> Any:
            direction, *slots = update.optimizer.step(clip_norm(gradient, limit), count, *slots)
            return online - rate * direction, *slots

        step = descend if self._all_xla else self._backend.fused(descend)
        return vectors | dict(zip(names, step(gradient, count, rate, *map(vectors.get, names)), strict=True))

    def _nets(self, vectors: list[Vectors], fixed: dict[Any, Tensor]) -> SimpleNamespace:
        online, target = dict(fixed), dict(fixed)
        for own, vector in zip(vectors, self._trained, strict=True):
            online |= vector.layout.split(own["online"], ops)
            target |= vector.layout.split(own["target"], ops) if "target" in own else {}
        return self._bound(online, target)

    def _bound(self, online: dict[Any, Tensor], target: dict[Any, Tensor]) -> SimpleNamespace:
        def bound(name: str, weights: dict[Any, Tensor]) -> Any:
            if name not in self._traced:
                return weights[name,]
            return self._traced[name].at({place[1:]: value for place, value in weights.items() if place[0] == name})

        targets = {f"target_{name}": bound(name, target) for name in self._targets}
        return SimpleNamespace(**{name: bound(name, online) for name in self._networks}, **targets)

    def present_weights(self) -> np.ndarray:
        return join(places(self._networks).values())

    def _bare_gradient(self, packed: Packed, legend: Legend, _: Any, *arrays: Tensor) -> tuple[State, Tensor]:
        batch, own = packed.unpack(*arrays)
        layout, trained = WeightVector(places(self._networks)).layout, self._trained[0].layout.shapes
        legend.clear()

        def loss(flat: Tensor) -> tuple[Tensor, Tensor]:
            weights = {at: w if at in trained else ops.stop_gradient(w) for at, w in layout.split(flat, ops).items()}
            return self._loss(0, self._bound(weights, weights), SimpleNamespace(**batch), legend)

        gradient, figures = self._backend.gradient(loss, own["weights"], self._all_xla and self._device == "cpu")
        return {}, ops.concatenate([figures, clip_norm(gradient, self._settings.gradient_clip)])

    def take_weights(self, output: np.ndarray) -> None:
        """From the end of a round's output."""
        end = len(output)
        for vector in reversed(self._trained):
            vector.write(output[(end := end - len(vector.flat)) :][: len(vector.flat)])
        self.refresh()

    def forward(self, name: str, network: Any, inputs: Any, outputs: Any, more: dict[str, Any]) -> Any:
        if len(inputs) < COMPILED_FROM or not network.has_convolutions:
            return network(inputs, outputs, **more)
        if network not in self._evaluators:
            self._evaluators[network] = Evaluator(
                self._traced[name], network, self._backend, self._all_xla, self._device
            )
        return self._evaluators[network](inputs, outputs, more)

    def refresh(self) -> None:
        for evaluator in self._evaluators.values():
            evaluator.is_stale = True

    def get_state(self) -> dict[str, Any]:
        """Each kind of vector, with every update's end to end."""
        state = collections.defaultdict(list)
        for (name, number), vector in sorted(self._compiler.read().items()):
            state[name].append(vector[: self._trained[number].size])
        return {name: join(parts) for name, parts in state.items()}

    def set_state(self, state: dict[str, Any]) -> None:
        vectors, used = self._compiler.read(), collections.Counter[str]()
        for name, number in sorted(vectors):
            size = self._trained[number].size
            vectors[name, number] = join([state[name][used[name] :][:size], vectors[name, number][size:]])
            used[name] += size
        self._compiler.write(vectors)
        for number, vector in enumerate(self._trained):
            vector.write(vectors["online", number])
        self.refresh()


def _moved_target(vectors: Vectors, share: Tensor) -> Vectors:
    if "target" not in vectors:
        return vectors
    return vectors | {"target": (1 - share) * vectors["target"] + share * vectors["online"]}

"""A `Network` from a weights-only file, whose architecture has to be worked out from names and shapes."""

import itertools
import math
import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from agentzoo.errors import MismatchError, WeightsError
from agentzoo.formats.keras_layouts import ModelFile, StoredLayer, natural_order
from agentzoo.models.heads import add_dueling, value_place
from agentzoo.models.importing.hints import KERAS_RL_OPENINGS, Hints, Reading
from agentzoo.models.importing.layer_kinds import has_array, is_embedding, kind_of
from agentzoo.models.importing.layers import add_layer
from agentzoo.models.network import Network
from agentzoo.models.ops import GATES

GIVE_A_MODEL = "Give the architecture with --set network=FILE, or network=MODEL in Python"
_ACTIVATIONS = ("LeakyReLU", "ReLU", "ELU", "Activation", "PReLU", "Softmax")
_CODE = ("Lambda", "Operation")
_RESHAPING = ("Input", "Inert", "Flatten", "Reshape")
_NORMS = ("BatchNormalization", "LayerNormalization")


@dataclass(eq=False)
class Block:
    """A layer with a kernel, and the lesser layers that follow it."""

    kind: str
    stored: StoredLayer
    after: list[tuple[str, StoredLayer]] = field(default_factory=list)

    @property
    def fan_in(self) -> int:
        return int(self.stored.arrays[0].shape[0])

    @property
    def units(self) -> int:
        arrays = self.stored.arrays
        return int(arrays[1].shape[0] if self.kind in GATES else arrays[0].shape[-1])

    def followed_by(self, pattern: str) -> bool:
        return any(re.match(pattern, kind) for kind, _ in self.after)


def _untold(what: str) -> WeightsError:
    return WeightsError(f"it holds weights only, which do not say {what}. {GIVE_A_MODEL}")


def infer(file: ModelFile, hints: Hints, reading: Reading) -> Network:
    inner_models = {stored.name.rpartition("/")[0] for stored in file.layers if file.by_class}
    layers = [(kind_of(stored), stored) for stored in file.layers if stored.arrays or stored.name not in inner_models]
    for index, (kind, stored) in enumerate(layers):
        if kind == "Unsupported" or kind == "Input" and index and not (file.by_class or "input" in stored.name):
            raise _untold(f"enough about its layer {stored.name}")
    before, blocks = _place_by_shape(layers, hints, reading) if file.by_class else _place_in_order(layers)
    if not blocks or blocks[-1].kind != "Dense":
        raise WeightsError("it holds no weights that end in a Dense layer, as a Q-network's do")
    convolutions = [block for block in blocks if block.kind == "Conv2D"]
    if file.major < 2 and any(_has_filters_first(*block.stored.arrays) for block in convolutions):
        hints.channels_first = True
        for block in convolutions:
            kernel, *bias = block.stored.arrays
            block.stored = StoredLayer(block.stored.name, [kernel.transpose(2, 3, 1, 0), *bias])
    joined = any(kind in ("Merge", *_CODE) for kind, _ in layers)
    trunk, streams = _split_streams(blocks, hints, joined)
    if any(block.followed_by("Merge") for block in trunk) or any(kind == "Merge" for kind, _ in before):
        raise _untold("how its branches are joined")
    opening = next(kind for kind, _ in [*before, (blocks[0].kind, None)] if kind not in ("Input", "Inert"))
    if opening in KERAS_RL_OPENINGS:
        reading.history_fill = "zeros"
    if is_embedding(blocks[0].stored):
        reading.vocabulary = blocks[0].fan_in
    return _Builder(file, hints, reading).build(before, trunk, streams)


def _has_filters_first(kernel: np.ndarray, bias: np.ndarray | None = None) -> bool:
    """Keras 1 kept a channels-first kernel as [filters, channels, rows, columns]."""
    if bias is not None and kernel.shape[0] != kernel.shape[-1]:
        return len(bias) == kernel.shape[0]
    return bool(kernel.shape[0] != kernel.shape[1] and kernel.shape[2] == kernel.shape[3])


def _place_in_order(layers: list[tuple[str, StoredLayer]]) -> tuple[list[tuple[str, StoredLayer]], list[Block]]:
    before: list[tuple[str, StoredLayer]] = []
    blocks: list[Block] = []
    for kind, stored in layers:
        if _has_kernel(kind):
            blocks.append(Block(kind, stored))
        else:
            (blocks[-1].after if blocks else before).append((kind, stored))
    return before, blocks


def _has_kernel(kind: str) -> bool:
    return kind in ("Dense", "Conv1D", "Conv2D", *GATES)


def _place_by_shape(
    layers: list[tuple[str, StoredLayer]], hints: Hints, reading: Reading
) -> tuple[list[tuple[str, StoredLayer]], list[Block]]:
    """Keras 3 keeps no order between classes, so it has to come from the shapes, or from custom."""
    blocks = [Block(kind, stored) for kind, stored in layers if _has_kernel(kind)]
    if not blocks:
        return [], []
    blocks.sort(key=lambda block: (not is_embedding(block.stored), "Conv" not in block.kind, block.kind == "Dense"))
    blocks = _chain(blocks)
    # Stands for the input, so that what comes before the first kernel is placed like the rest.
    start = Block("Dense", StoredLayer("input", [np.empty(blocks[0].stored.arrays[0].shape[-2])]))
    lesser = {kind: [pair for pair in layers if pair[0] == kind] for kind, _ in layers}
    for norm in _NORMS:
        widths = [len(stored.arrays[0]) for _, stored in lesser.get(norm, [])]
        hosts = (
            chosen
            for chosen in itertools.islice(itertools.combinations([start, *blocks[:-1]], len(widths)), 10_000)
            if [block.units for block in chosen] == widths
        )
        places = list(itertools.islice(hosts, 2))
        if len(places) != 1:
            raise _untold(f"where its {norm} stands")
        for block, pair in zip(places[0], lesser.get(norm, []), strict=True):
            block.after.append(pair)
    activations = [pair for pair in layers if pair[0] in _ACTIVATIONS and pair[0] != "Activation"]
    hidden = [block for block in blocks[:-1] if block.kind not in GATES and not is_embedding(block.stored)]
    if len({kind for kind, _ in activations}) > 1 or len(activations) not in (0, len(hidden)):
        raise _untold(f"where each {activations[0][0]} stands")
    activations = activations or lesser.get("Activation", [])
    for block, pair in zip(hidden, activations, strict=False):
        block.after.append(pair)
    if lesser.keys() & set(_NORMS):
        where = "before" if activations else "after"
        reading.notes.append(f"it stores no order of layers: normalisation is taken to come {where} the activation")
    convolutions = [block for block in blocks if "Conv" in block.kind]
    pools = [pair for pair in layers if pair[0] in ("MaxPooling", "AveragePooling")]
    if len({kind for kind, _ in pools}) > 1 or pools and not convolutions:
        raise _untold("where each kind of pooling stands")
    if pools and len(pools) != len(convolutions) and not hints.pool:
        raise WeightsError("it does not say where its pooling stands: give each convolution's with --set pool=2,1,2")
    for block in convolutions if pools else []:
        block.after.append(pools[0])
    overall = [pair for pair in layers if pair[0].startswith("Global")]
    if overall and not convolutions:
        raise _untold(f"where {overall[0][1].name} stands")
    for block in convolutions[-1:]:
        block.after += overall
    # Code belongs to a dueling head if the last layer's width shows one, and otherwise comes first.
    has_head = hints.dueling or blocks[-1].units != hints.action_count or any(b.units == 1 for b in blocks[:-1])
    code = [pair for pair in layers if pair[0] in (*_CODE, "Merge")]
    if has_head and convolutions and len(code) > 1 and not any(block.units == 1 for block in blocks):
        raise _untold(f"where {code[0][1].name} stands")
    (blocks[-1] if has_head or "Merge" in lesser else start).after += code
    first = ["Permute", "Rescaling"] + ["Flatten"] * (blocks[0].kind == "Dense")
    return [pair for kind in first for pair in lesser.get(kind, [])] + start.after, blocks


def _chain(blocks: list[Block]) -> list[Block]:
    """A subclassed model's layers are named after its attributes: if those do not chain, find what does."""

    def chained(order: Any) -> bool:
        return all(first.units == second.fan_in for first, second in itertools.pairwise(order))

    if len(blocks) > 7 or any(block.kind != "Dense" for block in blocks) or chained(blocks):
        return blocks
    orders = [order for order in itertools.permutations(blocks) if chained(order)]
    return list(orders[0]) if len(orders) == 1 else blocks


def _split_streams(blocks: list[Block], hints: Hints, joined: bool) -> tuple[list[Block], list[list[Block]]]:
    """Part the value and advantage streams of a dueling network from its trunk."""
    dense = list(itertools.takewhile(lambda block: block.kind == "Dense", reversed(blocks)))[::-1]
    if len(dense) < 2 or not any(block.units == 1 for block in dense):
        return blocks, []
    # A plain stack that ends in one output has the shapes of a head too.
    is_stack = all(first.units == second.fan_in for first, second in itertools.pairwise(dense))
    is_stated = hints.dueling or hints.streams is not None
    if is_stack and not (is_stated or joined and dense[-2].units == hints.action_count):
        return blocks, []
    if all(re.fullmatch(r"dense(_\d+)?", block.stored.name) for block in dense):
        dense.sort(key=lambda block: natural_order(block.stored.name))  # the order in which they were made
    found = {}
    for depth in range(1, len(dense) // 2 + 1):
        trunk, tail = blocks[: -len(dense)] + dense[: -2 * depth], dense[-2 * depth :]
        halves = [tail[:depth], tail[depth:]]
        # Made one stream after the other, from the outside in (as `Dense(1)(Dense(8)(x))` does), or side by side.
        for streams in ([half[::-1] for half in halves], halves, [tail[::2], tail[1::2]]):
            pairs = [pair for stream in streams for pair in itertools.pairwise(dense[: -2 * depth] + stream)]
            sound = all(first.units == second.fan_in for first, second in pairs)
            heads = sorted(stream[-1].units for stream in streams)
            if sound and streams[0][0].fan_in == streams[1][0].fan_in and heads[0] == 1 < heads[1]:
                found[depth - 1] = trunk, streams
    if hints.streams in found or len(found) == 1:
        return found[hints.streams if hints.streams in found else min(found)]
    if found:
        choices = " or ".join(f"--set streams={depth}" for depth in found)
        raise WeightsError(f"it does not say how many hidden layers each dueling stream has: give {choices}")
    return blocks, []


class _Builder:
    def __init__(self, file: ModelFile, hints: Hints, reading: Reading):
        self.hints, self.reading = hints, reading
        self.file = ModelFile(file.layout, [], keras_version="2" if file.major < 3 else "3", theano=file.theano)
        self.version = file.keras_version

    def build(self, before: list[tuple[str, StoredLayer]], trunk: list[Block], streams: list[list[Block]]) -> Network:
        blocks = trunk + [block for stream in streams for block in stream]
        shape = self._input_shape(blocks)
        geometry = self._geometry(shape, blocks)
        network = self._start(shape, before, blocks[0])
        last = trunk[-1] if not streams else None
        actions, end = self.hints.action_count, blocks[-1]
        one_too_many = end.followed_by("Lambda") if actions is None else end.units == actions + 1
        one_stream = bool(last) and (self.hints.dueling or one_too_many and end.followed_by("|".join(_CODE)))
        self.head = [block for stream in streams for block in stream] + [end] * bool(one_stream)
        self.only_recurrent = all(block.kind in GATES or is_embedding(block.stored) for block in blocks[:-1])
        for block, following in itertools.zip_longest(trunk, blocks[1 : len(trunk) + 1]):
            # keras-rl puts its dueling head on top of the old linear output layer.
            old_output = one_stream and following is last and block.units == blocks[-1].units - 1
            linear = block is last or old_output and not block.followed_by("|".join(_ACTIVATIONS))
            self._add_block(network, block, None, linear, following, geometry)
        fork, ends = network.output, []
        for stream in streams:
            source = fork
            for block in stream:
                source = self._add_block(network, block, source, block is stream[-1], None, geometry)
            ends.append(source)
        place = self.hints.dueling_value or (value_place(end.stored.arrays) if one_stream else "first")
        if streams or one_stream:
            add_dueling(network, ends or [network.output], place or "first")
            self.reading.note("its last layers are read as a dueling head (mean)")
        if place is None:
            self._guess("dueling_value", "the place of the value among its outputs", "first", "last")
        return network

    def _start(self, shape: tuple[int, ...], before: list[tuple[str, StoredLayer]], first: Block) -> Network:
        frame = self.hints.frame_shape or ()
        network = Network(shape)
        for kind, stored in before:
            if kind == "Permute" and first.kind == "Conv2D" and frame[2:] in ((), (1,)) and not network.layers:
                network = Network((shape[-1], *shape[:-1]))  # a window of grey pictures, as keras-rl gives it
                network.add("Permute", dims=(2, 3, 1))
            elif kind == "Permute" and first.kind == "Conv2D" and frame[:2] != shape[:2]:
                pass  # channels come first, and feeding the network moves them
            elif kind in (*_CODE, "Rescaling"):
                if self.hints.input_scale is None:
                    raise WeightsError(
                        f"{_untold(f'what its layer {stored.name} does')}; or if it only multiplies the input, say by "
                        "what, as in --set input_scale=0.00392157 for a division by 255"
                    )
            else:
                self._add_lesser(network, kind, stored, 1)
        return network

    def _guess(self, setting: str, what: str, usual: str, other: str) -> str:
        self.reading.second_guess[setting] = other
        self.reading.note(f"it does not store {what}: {usual} is assumed (or use --set {setting}={other})")
        return usual

    def _recurrent_config(self, block: Block) -> dict[str, Any]:
        hints, arrays = self.hints, block.stored.arrays
        # Keras alone had hard gates up to 2.2.5. tf.keras changed with TensorFlow 2, but called both 2.2.4-tf.
        in_tensorflow = self.version.endswith("-tf")
        is_old = natural_order(self.version) < natural_order("2.2.4" if in_tensorflow else "2.3")
        resets_after = in_tensorflow and not is_old or natural_order(self.version) >= natural_order("2.4")
        config: dict[str, Any] = {"use_bias": len(arrays) > 2}
        if block.kind == "GRU":
            config["reset_after"] = arrays[2].ndim == 2 if len(arrays) > 2 else resets_after
        stated = hints.cell_activation or (hints.activation if self.only_recurrent else None)
        config["activation"] = stated or self._guess("cell_activation", "its cells' activation", "tanh", "relu")
        if block.kind != "SimpleRNN":
            gates = (
                ["hard_sigmoid", "sigmoid"] if is_old and not config.get("reset_after") else ["sigmoid", "hard_sigmoid"]
            )
            if hints.gate_activation is None and (is_old or self.version == "2.2.4-tf"):
                self._guess("gate_activation", "its gates' activation", *gates)
            config["recurrent_activation"] = hints.gate_activation or gates[0]
        return config

    def _input_shape(self, blocks: list[Block]) -> tuple[int, ...]:
        first, frame, history = blocks[0], self.hints.frame_shape, self.hints.history
        channels = first.stored.arrays[0].shape[-2]
        if first.kind == "Conv2D":
            if frame is None or len(frame) not in (2, 3):
                raise MismatchError("it takes images, of a size that only an environment with images can tell")
            sides = frame[1:] if len(frame) == 3 and frame[0] <= 4 < frame[2] else frame[:2]
            return (*sides, channels)
        if is_embedding(first.stored) and len(blocks) > 1 and blocks[1].kind == "Dense":
            return (max(blocks[1].fan_in // first.units, 1), channels)
        if first.kind == "Dense" and not any(block.kind in GATES for block in blocks):
            return (channels,)
        if frame is not None and len(frame) == 2 and frame[1] == channels and history is None:
            return frame
        if history is None:
            raise WeightsError("it reads a window of observations, whose length is not stored: use --set history=N")
        return (history, channels)

    def _geometry(self, shape: tuple[int, ...], blocks: list[Block]) -> dict[Block, tuple[int, str, int]]:
        """Each convolution's stride, padding and pooling: as given, or by custom if that fits the shapes."""
        convolutions = [block for block in blocks if "Conv" in block.kind]
        if not convolutions:
            return {}
        hints, count = self.hints, len(convolutions)
        for name, given in (("strides", hints.strides), ("pool", hints.pool)):
            if given and len(given) != count:
                raise WeightsError(f"it has {count} convolutions, so {name} needs {count} numbers")
        kernels = [block.stored.arrays[0].shape[:-2] for block in convolutions]
        pools = hints.pool or tuple(2 if block.followed_by("(Max|Average)Pooling") else 1 for block in convolutions)
        needed = blocks[count].fan_in if not convolutions[-1].followed_by("Global") else None

        def fits(strides: tuple[int, ...], padding: str) -> bool:
            sides = np.array(shape[:-1])
            for kernel, stride, pool in zip(kernels, strides, pools, strict=True):
                sides = ((sides - (kernel if padding == "valid" else 1)) // stride + 1).clip(0) // pool
            return needed in (None, math.prod(sides.tolist()) * convolutions[-1].units)

        paddings = [hints.padding] if hints.padding else ["valid", "same"]
        customary = [hints.strides] if hints.strides else [(1,) * count, tuple(max(k[0] // 2, 1) for k in kernels)]
        options = [option for option in dict.fromkeys(itertools.product(customary, paddings)) if fits(*option)]
        if len(options) != 1:
            wider = itertools.product(itertools.product((1, 2, 3, 4), repeat=min(count, 5)), paddings)
            options = options or [option for option in wider if count <= 5 and fits(*option)]
            spelled = "; ".join(f"--set strides={','.join(map(str, s))} --set padding={p}" for s, p in options[:6])
            advice = f"These fit its shapes: {spelled}" if options else f"None fit inputs shaped {shape}"
            raise WeightsError(f"it stores no strides, padding or pooling (--set pool=...). {advice}")
        strides, padding = options[0]
        if not (hints.strides and hints.padding):
            chosen = f"strides={','.join(map(str, strides))}, padding={padding}, pool={','.join(map(str, pools))}"
            self.reading.notes.append(f"it stores no strides: {chosen} is assumed, which fits (override with --set)")
        return {block: (strides[i], padding, pools[i]) for i, block in enumerate(convolutions)}

    def _add_block(
        self,
        network: Network,
        block: Block,
        source: str | None,
        linear: bool,
        following: Block | None,
        geometry: dict[Block, tuple[int, str, int]],
    ) -> str:
        source, arrays = source or network.output, block.stored.arrays
        config: dict[str, Any] = {"name": block.stored.name, "units": block.units, "use_bias": len(arrays) > 1}
        stride, padding, pool = geometry.get(block, (1, "valid", 1))
        shape = network.shapes[source]
        if block.kind in GATES:
            config |= self._recurrent_config(block)
            config["return_sequences"] = following is not None and (
                following.kind in GATES or following.fan_in != block.units
            )
        else:
            lookup = is_embedding(block.stored)
            if not (linear or lookup or block.followed_by("|".join(_ACTIVATIONS))):
                config["activation"] = self._guess_activation()
            if block.kind != "Dense":
                config["filters"] = config.pop("units")
                config.update(kernel_size=arrays[0].shape[:-2], strides=stride, padding=padding)
            per_step = len(shape) == 2 and (lookup or following is not None and following.kind in GATES)
            if block.kind == "Dense" and len(shape) > 1 and not per_step:
                if self.hints.channels_first:
                    source = network.add("Permute", [source], dims=[len(shape), *range(1, len(shape))])
                source = network.add("Flatten", [source])
        add_layer(network, block.kind, config, [source], arrays, self.file)
        after = [pair for pair in block.after if not (linear and pair[0] == "Activation")]
        if pool > 1 and not block.followed_by("(Max|Average)Pooling"):
            after.append(("MaxPooling", StoredLayer("pooling", [])))
        for kind, stored in after:
            if not (kind in (*_CODE, "Merge") and block in self.head):
                self._add_lesser(network, kind, stored, pool)
        return network.output

    def _add_lesser(self, network: Network, kind: str, stored: StoredLayer, pool: int) -> None:
        config: dict[str, Any] = {"name": stored.name}
        if kind in _RESHAPING:
            return
        if kind in (*_CODE, "Merge", "Rescaling", "Permute"):
            raise _untold(f"what its layer {stored.name} does")
        if kind == "Activation":
            config["activation"] = self._guess_activation()
        elif "Pooling" in kind:
            config |= {} if kind.startswith("Global") else {"pool_size": pool}
            kind += f"{len(network.output_shape) - 1}D"
        elif kind == "LeakyReLU":
            config["alpha"] = 0.3
            self.reading.note("LeakyReLU's slope is not stored: 0.3 is assumed")
        elif kind in _NORMS and len(stored.arrays) < (4 if kind == "BatchNormalization" else 2):
            config.update(scale=has_array(stored, "gamma"), center=has_array(stored, "beta"))
        add_layer(network, kind, config, [network.output], stored.arrays, self.file)

    def _guess_activation(self) -> str:
        return self.hints.activation or self._guess("activation", "its activations", "relu", "tanh")

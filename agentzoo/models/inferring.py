"""A `Network` from a weights-only file, whose architecture has to be worked out from names and shapes."""

import itertools
import math
import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from agentzoo.errors import MismatchError, WeightsError
from agentzoo.models.heads import add_dueling
from agentzoo.models.hints import Hints, Reading
from agentzoo.models.layouts import ModelFile, StoredLayer, class_of, natural_order
from agentzoo.models.lowering import add_layer
from agentzoo.models.network import Network
from agentzoo.models.ops import GATES

GIVE_A_MODEL = "Give the architecture with --set network=FILE, or network=MODEL in Python"
#: What a layer's default name says that it is. The first match counts.
_BY_NAME = {
    r"global(average|avg)pool": "GlobalAveragePooling",
    r"globalmaxpool": "GlobalMaxPooling",
    r"(average|avg)pool": "AveragePooling",
    r"pool": "MaxPooling",
    r"leakyrelu": "LeakyReLU",
    r"^relu": "ReLU",
    r"^elu": "ELU",
    r"^activation": "Activation",
    r"^lambda|^tf": "Lambda",
    r"^rescaling": "Rescaling",
    r"^(concatenate|add|subtract|multiply|average|maximum|minimum|merge)$": "Merge",
    r"^(zeropadding|cropping|upsampling)": "Unsupported",
}
_ACTIVATIONS = ("LeakyReLU", "ReLU", "ELU", "Activation", "PReLU")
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


def kind_of(stored: StoredLayer) -> str:
    label, ranks = (class_of(stored.name.rpartition("/")[2].partition("#")[0]), [array.ndim for array in stored.arrays])
    if not ranks:
        return next((kind for pattern, kind in _BY_NAME.items() if re.search(pattern, label)), "Inert")
    if label.startswith("prelu"):
        return "PReLU"
    if re.search("transpose|depthwise|separable|convlstm|bidirectional", label):
        return "Unsupported"
    if ranks[:2] == [2, 2] and stored.arrays[1].size:
        units, width = stored.arrays[1].shape
        gates = len(ranks) // 3 if len(ranks) > 3 else width / units
        return next((kind for kind, count in GATES.items() if count == gates), "Unsupported")
    if ranks in ([2], [2, 1]):
        return "Dense"
    if ranks[0] in (3, 4) and ranks[1:] in ([], [1]):
        return f"Conv{ranks[0] - 2}D"
    return {(1, 1, 1, 1): _NORMS[0], (1, 1): _NORMS[1]}.get(tuple(ranks), "Unsupported")


def infer(file: ModelFile, hints: Hints, reading: Reading) -> Network:
    layers = [(kind_of(stored), stored) for stored in file.layers]
    for kind, stored in layers:
        if kind == "Unsupported":
            raise WeightsError(f"it holds weights only, which do not say enough about {stored.name}. {GIVE_A_MODEL}")
    before, blocks = _place_by_shape(layers, hints, reading) if file.by_class else _place_in_order(layers)
    if not blocks or blocks[-1].kind != "Dense":
        raise WeightsError("it holds no weights that end in a Dense layer, as a Q-network's do")
    for block in blocks:
        kernel = block.stored.arrays[0]
        if block.kind == "Conv2D" and file.major < 2 and kernel.shape[0] != kernel.shape[1]:
            block.stored = StoredLayer(block.stored.name, [kernel.transpose(2, 3, 1, 0), *block.stored.arrays[1:]])
            hints.channels_first = True
    trunk, streams = _split_streams(blocks, hints)
    if not streams and any(kind == "Merge" for kind, _ in layers):
        raise WeightsError(f"it holds weights only, which do not say how its branches are joined. {GIVE_A_MODEL}")
    builder = _Builder(file, hints, reading)
    return builder.build(before, trunk, streams)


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
    blocks.sort(
        key=lambda block: ("Conv" not in block.kind, "embedding" not in block.stored.name, block.kind == "Dense")
    )
    blocks = _chain(blocks)
    lesser = {kind: [pair for pair in layers if pair[0] == kind] for kind, _ in layers}
    for norm in _NORMS:
        widths = [len(stored.arrays[0]) for _, stored in lesser.get(norm, [])]
        hosts = (
            chosen
            for chosen in itertools.islice(itertools.combinations(blocks[:-1], len(widths)), 10_000)
            if [block.units for block in chosen] == widths
        )
        places = list(itertools.islice(hosts, 2))
        if len(places) != 1:
            raise WeightsError(f"it holds weights only, which do not say where its {norm} stands. {GIVE_A_MODEL}")
        for block, pair in zip(places[0], lesser.get(norm, []), strict=True):
            block.after.append(pair)
    activations = [pair for pair in layers if pair[0] in _ACTIVATIONS]
    if len({kind for kind, _ in activations} - {"Activation"}) > 1:
        raise WeightsError(f"it holds weights only, which do not say where each activation stands. {GIVE_A_MODEL}")
    for block, pair in zip(blocks[:-1], sorted(activations, key=lambda pair: pair[0] == "Activation"), strict=False):
        block.after.append(pair)
    if lesser.keys() & set(_NORMS):
        where = "before" if activations else "after"
        reading.notes.append(f"it stores no order of layers: normalisation is taken to come {where} the activation")
    convolutions = [block for block in blocks if "Conv" in block.kind]
    pools = [pair for pair in layers if pair[0] in ("MaxPooling", "AveragePooling")]
    if pools and len(pools) != len(convolutions) and not hints.pool:
        raise WeightsError("it does not say where its pooling stands: give each convolution's with --set pool=2,1,2")
    for block in convolutions if pools else []:
        block.after.append(pools[0])
    if convolutions:
        convolutions[-1].after += [pair for pair in layers if pair[0].startswith("Global")]
    if blocks:
        blocks[-1].after += lesser.get("Lambda", []) if not convolutions else []
    return lesser.get("Rescaling", []), blocks


def _chain(blocks: list[Block]) -> list[Block]:
    """A subclassed model's layers are named after its attributes: if those do not chain, find what does."""

    def chained(order: Any) -> bool:
        return all(first.units == second.fan_in for first, second in itertools.pairwise(order))

    if len(blocks) > 7 or any(block.kind != "Dense" for block in blocks) or chained(blocks):
        return blocks
    orders = [order for order in itertools.permutations(blocks) if chained(order)]
    return list(orders[0]) if len(orders) == 1 else blocks


def _split_streams(blocks: list[Block], hints: Hints) -> tuple[list[Block], list[list[Block]]]:
    """Part the value and advantage streams of a dueling network from its trunk."""
    dense = list(itertools.takewhile(lambda block: block.kind == "Dense", reversed(blocks)))[::-1]
    if len(dense) < 2 or not any(block.units == 1 for block in dense):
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
        self.old_gates = natural_order(file.keras_version) < natural_order("2.2.4-tf")
        self.activation = hints.activation or "relu"

    def build(self, before: list[tuple[str, StoredLayer]], trunk: list[Block], streams: list[list[Block]]) -> Network:
        blocks = trunk + [block for stream in streams for block in stream]
        shape = self._input_shape(blocks)
        geometry = self._geometry(shape, blocks)
        network = Network(shape)
        for kind, stored in before:
            if kind in _NORMS:
                self._add_lesser(network, kind, stored, 1)
            elif kind in ("Lambda", "Rescaling"):
                self.reading.notes.append(f"what its first layer {stored.name} does is not stored, so it is left out")
        last = trunk[-1] if not streams else None
        actions = self.hints.action_count
        one_stream = bool(last) and (
            self.hints.dueling or blocks[-1].followed_by("Lambda") and blocks[-1].units != actions
        )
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
        if streams or one_stream:
            add_dueling(network, ends or [network.output], "mean")
            self.reading.notes.append("its last layers are read as a dueling head (mean)")
        if self.hints.activation is None and self.reading.guessed_activation:
            self.reading.notes.append("it stores no activations: relu is assumed (or use --set activation=tanh)")
        return network

    def _input_shape(self, blocks: list[Block]) -> tuple[int, ...]:
        first, frame, history = blocks[0], self.hints.frame_shape, self.hints.history
        channels = first.stored.arrays[0].shape[-2]
        if first.kind == "Conv2D":
            if frame is None or len(frame) not in (2, 3):
                raise MismatchError("it takes images, of a size that only an environment with images can tell")
            sides = frame[1:] if len(frame) == 3 and frame[0] <= 4 < frame[2] else frame[:2]
            return (*sides, channels)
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
            config["use_bias"], config["reset_after"] = (len(arrays) > 2, len(arrays) == 3 and arrays[2].ndim == 2)
            config["recurrent_activation"] = (
                "hard_sigmoid" if self.old_gates and block.kind != "SimpleRNN" else "sigmoid"
            )
            config["return_sequences"] = following is not None and (
                following.kind in GATES or following.fan_in != block.units
            )
        else:
            lookup = "embedding" in block.stored.name
            if not (linear or lookup or block.followed_by("|".join(_ACTIVATIONS))):
                config["activation"] = self._guess_activation()
            config.update(kernel_size=arrays[0].shape[:-2], strides=stride, padding=padding)
            per_step = len(shape) == 2 and following is not None and following.kind in GATES
            if block.kind == "Dense" and len(shape) > 1 and not per_step:
                if self.hints.channels_first:
                    source = network.add("Permute", [source], dims=[len(shape), *range(1, len(shape))])
                source = network.add("Flatten", [source])
        add_layer(network, block.kind, config, [source], arrays, self.file)
        after = [pair for pair in block.after if not (linear and pair[0] in _ACTIVATIONS)]
        if pool > 1 and not block.followed_by("(Max|Average)Pooling"):
            after.append(("MaxPooling", StoredLayer("pooling", [])))
        for kind, stored in after:
            if kind == "Lambda" and not linear:
                raise WeightsError(f"it holds weights only, which do not say what {stored.name} does. {GIVE_A_MODEL}")
            self._add_lesser(network, kind, stored, pool)
        return network.output

    def _add_lesser(self, network: Network, kind: str, stored: StoredLayer, pool: int) -> None:
        config: dict[str, Any] = {"name": stored.name, "pool_size": pool, "alpha": 1.0 if kind == "ELU" else 0.3}
        if kind == "Activation":
            config["activation"] = self._guess_activation()
        elif "Pooling" in kind:
            kind += f"{len(network.output_shape) - 1}D"
        elif (
            kind == "LeakyReLU"
            and (note := "LeakyReLU's slope is not stored: 0.3 is assumed") not in self.reading.notes
        ):
            self.reading.notes.append(note)
        if kind not in ("Inert", "Lambda", "Merge", "Rescaling"):
            add_layer(network, kind, config, [network.output], stored.arrays, self.file)

    def _guess_activation(self) -> str:
        self.reading.guessed_activation = self.hints.activation is None
        return self.activation

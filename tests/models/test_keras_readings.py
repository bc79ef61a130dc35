"""What a Keras file could be misread as: it agrees with the Keras that wrote it, or is refused by name."""

import base64
import json
import subprocess
import sys
import types
from pathlib import Path

import h5py
import numpy as np
import pytest
from gymnasium import spaces
from support.architectures import close, randomised, save_weights, write_keras1

import agentzoo
from agentzoo.learning.backend import startup
from agentzoo.learning.backend.tensorflow import tf
from agentzoo.models import load_network
from agentzoo.models.encoders import Encoder
from agentzoo.models.files import open_network
from agentzoo.models.importing.hints import Hints

RNG = np.random.default_rng
VECTORS = spaces.Box(-9, 9, (4,))
#: The same functions as each Python marshalled them, with `bound` in their closure.
BYTECODE = json.loads(Path(__file__).with_name("lambda_bytecode.json").read_text())


def built(keras, shape, *steps, dtype=None):
    x = source = keras.Input(shape, dtype=dtype)
    for step in steps:
        x = step(x)
    return randomised(keras.Model(source, x), RNG(0)), RNG(1).normal(size=(5, *shape)).astype(np.float32)


def opened(path, space=VECTORS, actions=3, **hints):
    return open_network(path, Encoder(space), Hints(Encoder(space).shape, actions, **hints))


def agrees(model, inputs, path, **hints):
    network, reading = opened(path, **hints)
    close(network(inputs.reshape(len(inputs), *network.input_shape)), model(inputs))
    return reading


def write_config(layers, shape, weights=None, **attributes):
    """A Keras 2 Sequential file from (class, configuration) pairs."""
    config = [{"class_name": kind, "config": {"name": f"l{i}", **rest}} for i, (kind, rest) in enumerate(layers)]
    config[0]["config"]["batch_input_shape"] = [None, *shape]
    write_keras1("model.h5", weights or {"l0": {}}, config)
    with h5py.File("model.h5", "r+") as file:
        file.attrs.update({"keras_version": "2.2.4", "backend": "tensorflow", **attributes})
    return "model.h5"


@pytest.mark.parametrize("python", BYTECODE["marshalled"])
def test_lambdas_of_every_python_are_read(python):
    x = RNG(0).normal(size=(5, 4)).astype(np.float32)
    numpy = types.SimpleNamespace(expand_dims=np.expand_dims, max=np.max, backend=np)
    numpy.mean = lambda a, axis, keepdims: a.mean(axis, keepdims=keepdims)
    for source, code in zip(BYTECODE["sources"], BYTECODE["marshalled"][python], strict=True):
        scope = {"K": numpy, "keras": numpy, "bound": 2}
        exec(source if source.startswith("def") else f"f = {source}", scope)
        raw = base64.b64decode(code)
        for text in (base64.encodebytes(raw).decode(), raw.decode("latin-1")):
            layer = "Lambda", {"function": [text, scope["f"].__defaults__, [2] * ("bound" in source)]}
            close(load_network(write_config([layer], (4,)))(x), scope["f"](x.copy()))


def arithmetic(ops):
    mean, top, expand_dims, tanh = ops.mean, ops.max, ops.expand_dims, ops.tanh
    return [
        lambda x: x / 255 * 2 - 1,
        lambda x: 1 - x / 255.0,
        lambda x: (x - 127.5) / 127.5,
        lambda a: a[:, -1:] + a[:, :-1] - mean(a[:, :-1], axis=1, keepdims=True),
        lambda a: expand_dims(a[:, 0], -1) + (a[:, 1:] - top(a[:, 1:], axis=-1, keepdims=True)),
        lambda a: expand_dims(a[:, 0], -1) - a[:, 1:] + 0.5 * mean(a, 1, True),
        lambda a: a[:, ::-1] * a,
        lambda a: 2 * tanh(a),
    ]


@pytest.mark.parametrize("case", range(8))
@pytest.mark.parametrize("in_lambda", [True, False])
def test_arithmetic_gives_what_keras_gives(keras, case, in_lambda):
    function = arithmetic(getattr(keras, "ops", keras.backend))[case]
    model, inputs = built(keras, (4,), keras.layers.Dense(4), keras.layers.Lambda(function) if in_lambda else function)
    for path in ("model.h5", "model.keras")[: 2 - in_lambda]:
        model.save(path)
        close(load_network(path)(inputs), model(inputs))


def test_operations_stored_as_graph_nodes_are_read():
    def node(name, op, sources, constants, **attr):
        config = {"name": name, "node_def": {"op": op, "attr": attr}, "constants": constants}
        calls = [[[source, 0, 0, {}] for source in sources]]
        return {"class_name": "TensorFlowOpLayer", "name": name, "config": config, "inbound_nodes": calls}

    masks = {f"{name}_mask": {"i": "0"} for name in ("ellipsis", "new_axis", "shrink_axis")}
    masks |= {"begin_mask": {"i": "1"}, "end_mask": {"i": "3"}}
    layers = [
        {"class_name": "InputLayer", "name": "x", "config": {"batch_input_shape": [None, 4]}},
        node("a", "StridedSlice", ["x"], {"1": [0, 1], "2": [0, 0], "3": [1, 1]}, **masks),
        node("m", "Mean", ["a"], {"1": 1}, keep_dims={"b": True}),
        node("d", "Sub", ["m", "a"], {}),
        node("q", "Sub", ["d"], {"0": 3.0}),
    ]
    ends = {"input_layers": [["x", 0, 0]], "output_layers": [["q", 0, 0]]}
    config = json.dumps({"class_name": "Model", "config": {"layers": layers, **ends}})
    x = RNG(0).normal(size=(5, 4))
    network = load_network(write_config([("Flatten", {})], (4,), model_config=config))
    close(network(x), 3 - (x[:, 1:].mean(1, keepdims=True) - x[:, 1:]))


def tripwire(x):
    Path("ran").touch()
    return x


def refusals(keras):
    layers, ops = keras.layers, getattr(keras, "ops", tf)
    return {
        "training=True": lambda x: layers.Dropout(0.5)(x, training=True),
        "BatchNormalization. is called with training": lambda x: keras.Sequential([layers.BatchNormalization()])(
            x, training=True
        ),
        "cast to int32": lambda x: ops.cast(ops.cast(x, "int32"), "float32"),
        "cast to float16": lambda x: ops.cast(ops.cast(x, "float16"), "float32"),
        "GroupNormalization": layers.GroupNormalization(2),
        "UnitNormalization": layers.UnitNormalization(),
        "tripwire is not supported": layers.Lambda(lambda x: tripwire(x) / 255.0),
        "value of VECTORS.size is not stored": layers.Lambda(lambda x: x * VECTORS.size),
        "more than plain arithmetic": layers.Lambda(lambda x: x**2 / 255),
        "invert=True": layers.Normalization(mean=1.0, variance=2.0, invert=True),
    }


@pytest.mark.parametrize("cause", refusals(startup.keras))
def test_what_is_not_implemented_is_refused_by_name(keras, cause, monkeypatch):
    monkeypatch.setattr(VECTORS, "size", 4, raising=False)
    built(keras, (4,), keras.layers.Dense(4), refusals(keras)[cause], keras.layers.Dense(3))[0].save("model.h5")
    Path("ran").unlink(missing_ok=True)
    with pytest.raises(agentzoo.WeightsError, match=cause):
        load_network("model.h5")
    assert not Path("ran").exists()


@pytest.mark.parametrize("option", [{"gain": 2}, {"lora_rank": 2}, {"dtype": "int8_from_float32"}])
def test_an_option_that_is_not_known_is_refused(option):
    path = write_config([("Dense", {"units": 3, "use_bias": False, **option})], (4,), {"l0": {"W": np.ones((4, 3))}})
    with pytest.raises(agentzoo.WeightsError, match=f"has {next(iter(option))}="):
        load_network(path)


def test_a_custom_class_is_not_taken_for_the_stock_one_of_its_name():
    keras = startup.keras
    doubled = type("ReLU", (keras.layers.Layer,), {"call": lambda self, x: 2 * x, "__module__": __name__})
    built(keras, (4,), doubled(), keras.layers.Dense(3))[0].save("model.keras")
    with pytest.raises(agentzoo.WeightsError, match="ReLU, which is not supported"):
        load_network("model.keras")


def test_mask_zero_is_refused_where_a_layer_heeds_it(keras):
    layers = keras.layers
    built(keras, (3,), layers.Embedding(7, 4, mask_zero=True), layers.LSTM(3))[0].save("model.h5")
    with pytest.raises(agentzoo.WeightsError, match="mask_zero"):
        load_network("model.h5")


def test_an_input_is_not_fed_what_its_type_or_its_table_cannot_take(keras):
    layers, ops = keras.layers, getattr(keras, "ops", tf)
    model, _ = built(keras, (4,), lambda x: ops.cast(x, "float32"), layers.Dense(3), dtype="int32")
    model.save("whole.h5")
    agrees(model, np.arange(8).reshape(2, 4), "whole.h5", space=spaces.Box(0, 9, (4,), np.int64))
    with pytest.raises(agentzoo.WeightsError, match="casts its input to int32"):
        opened("whole.h5")
    model, _ = built(keras, (1,), layers.Embedding(8, 5), layers.Flatten(), layers.Dense(3))
    model.save("table.h5")
    for path in ("table.h5", save_weights(model)):
        close(opened(path, spaces.Discrete(8))[0](np.eye(8)), model(np.arange(8)[:, None]))
        for space in (spaces.Discrete(4), spaces.Box(0, 1, (8,))):
            with pytest.raises(agentzoo.WeightsError, match="Embedding looks up"):
                opened(path, space)


@pytest.mark.parametrize("size, stride, gap", [(2, 1, 1), (3, 1, 1), (3, 2, 1), (4, 2, 1), (8, 4, 1), (2, 1, 3)])
@pytest.mark.parametrize("side", [8, 9])
def test_theano_pads_half_the_kernel_before_the_image(size, stride, gap, side):
    kernel, image, span = (
        RNG(0).normal(size=(size, size, 2, 3)),
        RNG(1).normal(size=(side, side, 2)),
        size * gap - gap + 1,
    )
    # As Keras's Theano backend: pad both sides by half, convolve, and cut to the size that TensorFlow gives.
    padded = np.pad(image, [(span // 2, span // 2)] * 2 + [(0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (span, span), axis=(0, 1))[::stride, ::stride]
    kept = -(-side // stride)
    expected = np.einsum("yxcij,ijcf->yxf", windows[..., ::gap, ::gap], kernel[::-1, ::-1])[:kept, :kept]
    layer = {"filters": 3, "kernel_size": size, "strides": stride, "dilation_rate": gap, "padding": "same"}
    path = write_config([("Conv2D", layer | {"use_bias": False})], image.shape, {"l0": {"W": kernel}}, backend="theano")
    close(load_network(path)(image[None])[0], expected)


def test_theanos_same_pooling_is_refused_where_it_differs():
    with pytest.raises(agentzoo.WeightsError, match="Theano's padding=same"):
        load_network(write_config([("MaxPooling2D", {"pool_size": 2, "padding": "same"})], (8, 8, 1), backend="theano"))


@pytest.mark.parametrize(
    "version, gates",
    [("2.2.4", "hard_sigmoid"), ("2.2.5", "hard_sigmoid"), ("2.1.6-tf", "hard_sigmoid"), ("2.3.0", "sigmoid")],
)
def test_weights_only_gates_are_those_of_the_keras_that_wrote_them(version, gates):
    import tf_keras

    model, inputs = built(
        tf_keras, (5, 4), tf_keras.layers.LSTM(6, recurrent_activation=gates), tf_keras.layers.Dense(3)
    )
    with h5py.File(path := save_weights(model), "r+") as file:
        file.attrs["keras_version"] = version
    agrees(model, inputs, path, history=5)


def test_the_activation_of_weights_only_cells_is_a_stated_guess(keras):
    model, inputs = built(keras, (5, 4), keras.layers.LSTM(6, activation="relu"), keras.layers.Dense(3))
    path = save_weights(model)
    for setting in ("activation", "cell_activation"):
        agrees(model, inputs, path, history=5, **{setting: "relu"})
    reading = opened(path, history=5)[1]
    assert reading.second_guess == {"cell_activation": "relu"} and "cell_activation=relu" in " ".join(reading.notes)


def lesser_layers(layers):
    """Each with whether its weights alone tell what it is, and the name to refuse it by."""
    return [
        (layers.BatchNormalization(center=False, scale=False), True, ""),
        (layers.BatchNormalization(), True, ""),
        (layers.LayerNormalization(), True, ""),
        (layers.GaussianNoise(1.0), True, ""),
        (layers.GroupNormalization(2), False, "group_?normalization"),
        (layers.UnitNormalization(), False, "unit_?normalization"),
        (layers.Rescaling(3.0), False, "rescaling"),
        (layers.Lambda(lambda x: 3 * x), False, "lambda"),
    ]


@pytest.mark.parametrize("case", range(8))
@pytest.mark.parametrize("place", [0, 1])
def test_no_layer_of_a_weights_only_file_is_dropped_or_mistaken(keras, case, place):
    layer, is_told, name = lesser_layers(keras.layers)[case]
    stack = [keras.layers.Dense(6, "relu"), keras.layers.Dense(3)]
    model, inputs = built(keras, (4,), *stack[:place], layer, *stack[place:])
    model.compile("adam", "mse", metrics=["mae"])
    if is_told:
        agrees(model, inputs, save_weights(model))
    else:
        with pytest.raises(agentzoo.WeightsError, match=name):
            opened(save_weights(model))


def test_a_gru_without_bias_resets_as_its_keras_does(keras):
    model, inputs = built(keras, (5, 4), keras.layers.GRU(6, use_bias=False), keras.layers.Dense(3))
    agrees(model, inputs, save_weights(model), history=5)


def test_a_network_with_one_output_has_no_dueling_head(keras):
    model, inputs = built(keras, (4,), *(keras.layers.Dense(3, "relu") for _ in range(2)), keras.layers.Dense(1))
    close(load_network(path := save_weights(model))(inputs), model(inputs))
    with pytest.raises(agentzoo.WeightsError, match="1 outputs, but there are 3 actions"):
        opened(path)


def test_the_place_of_a_weights_only_value_is_a_stated_guess(keras):
    head = keras.layers.Lambda(arithmetic(getattr(keras, "ops", keras.backend))[3])
    model, inputs = built(keras, (4,), keras.layers.Dense(6, "relu"), keras.layers.Dense(4), head)
    agrees(model, inputs, path := save_weights(model), dueling_value="last")
    assert opened(path)[1].second_guess["dueling_value"] == "last"


def test_training_leaves_biases_that_show_the_place_of_the_value(keras):
    head = keras.layers.Lambda(arithmetic(getattr(keras, "ops", keras.backend))[3])
    model, inputs = built(keras, (4,), keras.layers.Dense(6, "relu"), dense := keras.layers.Dense(4), head)
    dense.set_weights([dense.get_weights()[0], np.zeros(4)])
    model.compile("sgd", "mse")
    model.train_on_batch(inputs, np.ones((5, 3)) * [1, 2, 9])
    agrees(model, inputs, path := save_weights(model))
    assert "dueling_value" not in opened(path)[1].second_guess


@pytest.mark.parametrize("whole", [True, False])
def test_a_window_starts_with_zeros_if_the_model_is_shaped_for_keras_rl(keras, whole, zoo):
    layers, grey = keras.layers, spaces.Box(0, 1, (16, 16))
    for shape, space, stack, fill in [
        ((3, 4), VECTORS, [layers.Flatten()], "zeros"),
        ((3, 16, 16), grey, [layers.Permute((2, 3, 1)), layers.Conv2D(2, 3, activation="relu")], "zeros"),
        ((16, 16, 3), grey, [layers.Conv2D(2, 3, activation="relu")], "first"),
        ((12,), VECTORS, [], "first"),
    ]:
        model, inputs = built(keras, shape, *stack, *[layers.Flatten()] * (len(shape) == 3), layers.Dense(3))
        path = (model.save("model.h5") or "model.h5") if whole else save_weights(model)
        network, reading = opened(path, space)
        frames = np.moveaxis(inputs, -1, 1) if shape[-1] == 3 else inputs.reshape(5, 3, *space.shape)
        close(network(frames), model(inputs))
        assert (reading.history, reading.history_fill) == (3, fill)
        assert opened(path, space, history_fill="zeros")[1].history_fill == "zeros"
        if space is VECTORS:
            zoo(f"weights export {path} ours.h5 --force")
            assert opened("ours.h5")[1].history_fill == fill


def test_a_trial_says_when_no_reading_beats_random_play(zoo):
    write_keras1("left.h5", {"dense_1": {"W": np.zeros((4, 3))}, "dense_2": {"W": np.zeros((3, 2))}})
    assert "No reading beat random play" in zoo("act --env CartPole-v1 --agent dqn --weights left.h5").stderr


@pytest.mark.skipif(sys.platform != "linux", reason="limits the size of files as Linux does")
def test_an_export_to_a_full_disk_fails_and_keeps_the_old_file():
    agentzoo.DQNAgent(4, 2).save("in.h5")
    outs = ["out.h5", "out.keras", "out.tflite"]
    for out in outs:
        Path(out).write_text("old")
    script = (
        "import resource, sys\nfrom agentzoo.cli import main\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))\n"
        "for out in sys.argv[1:]:\n"
        "    try: main(['weights', 'export', 'in.h5', out, '--force'])\n"
        "    except SystemExit as exit: print(exit.code)"
    )
    done = subprocess.run([sys.executable, "-B", "-c", script, *outs], capture_output=True, text=True)
    assert (done.returncode, done.stdout.split()) == (0, ["1"] * 3), done.stderr
    for out, line in zip(outs, done.stderr.splitlines(), strict=True):
        assert out in line and "File too large" in line
    assert {path.name: path.read_text() for path in Path().iterdir() if path.name != "in.h5"} == dict.fromkeys(
        outs, "old"
    )

"""Files written by the real Keras 2 and Keras 3 give the same outputs here as there."""

from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from support.architectures import close, random_model, randomised, save_weights, write_keras1

import agentzoo
from agentzoo.learning.backend import startup
from agentzoo.learning.backend.tensorflow import tf
from agentzoo.learning.keras_models import copy_to_keras, to_keras
from agentzoo.models import load_network, write_model
from agentzoo.playing.trial import clearly_better

RNG = np.random.default_rng


def loaded(path, space, actions=3, **settings):
    agent = agentzoo.DQNAgent(space, actions, **settings)
    agent.load(path)
    return agent


@pytest.mark.parametrize("seed", range(18))
def test_random_whole_models_give_the_same_outputs_and_survive_export(keras, seed):
    model, inputs = random_model(keras, seed)
    # On many CPUs, only XLA can run Keras 2's channels-first layers.
    needs_xla = keras is not startup.keras and "channels_first" in model.to_json()
    expected = (tf.function(model, jit_compile=True) if needs_xla else model)(inputs)
    for path in ("model.h5", "model.keras"):
        model.save(path)
        close(load_network(path)(inputs), expected)
    network = load_network("model.h5")
    write_model("ours.h5", network, {})
    close(load_network("ours.h5")(inputs), expected)
    close(startup.keras.models.load_model("ours.h5", compile=False)(inputs), expected)
    close(copy_to_keras(network, to_keras(network))(inputs), expected)


def weights_only_cases(layers):
    dense, image = layers.Dense, spaces.Box(0, 1, (24, 24, 2))
    return {
        "twelve layers": ((4,), {}, [dense(5 + i % 2, "relu") for i in range(11)]),
        "keras-rl": ((1, 4), {}, [layers.Flatten(), dense(8), layers.Activation("relu")]),
        "stated tanh": ((4,), {"activation": "tanh"}, [dense(8, "tanh"), layers.Dropout(0.1)]),
        "batch norm": (
            (4,),
            {},
            [dense(8), layers.BatchNormalization(), layers.LeakyReLU(), dense(6), layers.LeakyReLU()],
        ),
        "lstm": ((5, 4), {"history": 5}, [layers.LSTM(6, return_sequences=True), layers.LSTM(5), dense(8, "relu")]),
        "gru": ((5, 4), {"history": 5}, [layers.GRU(6)]),
        "nature": (
            image,
            {},
            [layers.Conv2D(4, 8, 4, activation="relu"), layers.Conv2D(3, 4, 2, activation="relu"), layers.Flatten()],
        ),
        "pooled": (
            image,
            {},
            [layers.Conv2D(4, 3, padding="same", activation="relu"), layers.MaxPooling2D(), layers.Flatten()],
        ),
        "stated strides": (
            image,
            {"strides": 3, "padding": "valid"},
            [layers.Conv2D(4, 3, 3, activation="relu"), layers.Flatten()],
        ),
    }


@pytest.mark.parametrize("case", weights_only_cases(startup.keras.layers))
def test_weights_only_files_give_the_same_outputs(keras, case):
    shape, settings, stack = weights_only_cases(keras.layers)[case]
    space, shape = (shape, shape.shape) if isinstance(shape, spaces.Box) else (4, shape)
    model = randomised(keras.Sequential([keras.Input(shape), *stack, keras.layers.Dense(3)]), RNG(0))
    inputs = RNG(1).random((5, *shape), np.float32)
    network = loaded(save_weights(model), space, **settings).network
    close(network(inputs.reshape(5, *network.input_shape)), model(inputs))


def test_what_a_file_cannot_settle_is_asked_for_and_a_model_settles_it(keras):
    stack = [keras.layers.Conv2D(4, 3, 3, activation="tanh"), keras.layers.Flatten(), keras.layers.Dense(3)]
    model, space = keras.Sequential([keras.Input((24, 24, 2)), *stack]), spaces.Box(0, 1, (24, 24, 2))
    path, inputs = save_weights(model), RNG(1).random((5, 24, 24, 2), np.float32)
    with pytest.raises(agentzoo.WeightsError, match="--set strides=3 --set padding=valid"):
        loaded(path, space)
    Path("architecture.json").write_text(model.to_json())
    close(loaded(path, space, network="architecture.json").network(inputs), model(inputs))
    if keras is startup.keras:
        close(loaded(path, space, network=keras.models.clone_model(model)).network(inputs), model(inputs))


@pytest.mark.parametrize("head", ["keras-rl", "two streams", "operations"])
@pytest.mark.parametrize("whole", [True, False])
def test_dueling_heads_are_recognised(keras, head, whole):
    # Keras pickles a Lambda's closure, so it holds functions and no module.
    ops, layers = getattr(keras, "ops", keras.backend), keras.layers
    mean, expand_dims = ops.mean, ops.expand_dims
    source = keras.Input((4,))
    trunk = layers.Dense(9, "relu")(source)
    if head == "keras-rl":
        combine = lambda a: expand_dims(a[:, 0], -1) + a[:, 1:] - mean(a[:, 1:], 1, True)  # noqa: E731
        q = layers.Lambda(combine, output_shape=(3,))(layers.Dense(4)(trunk))
    else:
        value, advantage = (layers.Dense(width)(layers.Dense(6, "relu")(trunk)) for width in (1, 3))
        combine = lambda pair: pair[0] + pair[1] - mean(pair[1], axis=1, keepdims=True)  # noqa: E731
        q = (combine if head == "operations" else layers.Lambda(combine, output_shape=(3,)))([value, advantage])
    model, inputs = randomised(keras.Model(source, q), RNG(0)), RNG(1).normal(size=(5, 4)).astype(np.float32)
    expected = model(inputs)
    path = (model.save("model.h5") or "model.h5") if whole else save_weights(model)
    close(loaded(path, 4).network(inputs), expected)


def test_a_lambda_that_scales_pixels_is_all_the_scaling_that_they_get(keras):
    def saved(function):
        stack = [keras.layers.Lambda(function), keras.layers.Flatten(), keras.layers.Dense(3)]
        model = keras.Sequential([keras.Input((16, 16)), *stack])
        model.save("model.h5")
        return model

    space, frames = (spaces.Box(0, 255, (16, 16), np.uint8), RNG(0).integers(256, size=(5, 16, 16)).astype(np.float32))
    for function in (lambda x: x / 255.0, lambda x: x / 255 * 2 - 1):
        model = saved(function)
        close(loaded("model.h5", space).network(frames), model(frames))


GREY = spaces.Box(0, 255, (16, 18), np.uint8)
COLOUR = spaces.Box(0, 1, (16, 18, 3))


@pytest.mark.parametrize(
    "space, history, feed",
    [
        (spaces.Box(-1, 1, (4,)), 1, lambda frames: frames),
        (spaces.Box(-1, 1, (4,)), 3, np.ravel),
        (GREY, 1, lambda frames: frames.ravel() / 255),
        (GREY, 4, lambda frames: np.stack(frames, axis=-1) / 255),
        (COLOUR, 1, lambda frames: frames[0].transpose(2, 0, 1)),
        (COLOUR, 2, lambda frames: np.concatenate(frames, axis=-1)),
        (spaces.Discrete(7), 1, lambda states: np.eye(7)[states[0]]),
        (spaces.Tuple([spaces.Discrete(32), spaces.Discrete(11, start=1)]), 1, np.ravel),
    ],
)
def test_observations_are_fed_as_the_shapes_imply(space, history, feed):
    keras = startup.keras
    space.seed(0)
    frames = [space.sample() for _ in range(history)]
    fed = feed(np.array(frames)).astype(np.float32)
    model = keras.Sequential([keras.Input(fed.shape), keras.layers.Flatten(), keras.layers.Dense(500)])
    model.save("model.keras")
    agent = loaded("model.keras", space, 500)
    assert [agent.act(frame) for frame in frames][-1] == np.argmax(model(fed[None]))


def test_an_embedding_takes_the_state_number(keras):
    model = keras.Sequential([keras.Input((1,)), keras.layers.Embedding(7, 3), keras.layers.Reshape((3,))])
    model.save("model.h5")
    close(loaded("model.h5", spaces.Discrete(7)).q_values(5), model(np.array([[5]]))[0])


@pytest.mark.parametrize("whole", [True, False])
def test_keras_1_theano_kernels_are_true_convolutions(whole):
    kernel, dense, image = (RNG(0).normal(size=shape) for shape in [(4, 2, 3, 3), (4 * 14 * 14, 3), (2, 16, 16)])
    convolution = {
        "nb_filter": 4,
        "nb_row": 3,
        "nb_col": 3,
        "dim_ordering": "th",
        "subsample": [1, 1],
        "activation": "relu",
    }
    config = [
        {
            "class_name": "Convolution2D",
            "config": {"name": "convolution2d_1", "batch_input_shape": [None, 2, 16, 16], **convolution},
        },
        {"class_name": "Flatten", "config": {"name": "flatten_1"}},
        {"class_name": "Dense", "config": {"name": "dense_1", "output_dim": 3, "activation": "linear"}},
    ]
    stored = {
        "convolution2d_1": {"W": kernel, "b": np.zeros(4)},
        "flatten_1": {},
        "dense_1": {"W": dense, "b": np.zeros(3)},
    }
    write_keras1("old.h5", stored, config if whole else None)
    windows = np.lib.stride_tricks.sliding_window_view(image, (3, 3), axis=(1, 2))
    expected = np.maximum(np.einsum("cyxij,fcij->fyx", windows, kernel[:, :, ::-1, ::-1]), 0).ravel() @ dense
    np.testing.assert_allclose(loaded("old.h5", spaces.Box(-9, 9, (2, 16, 16))).q_values(image), expected, rtol=1e-4)


def test_keras_1_lstm_gates_are_put_in_order():
    import tf_keras

    lstm = tf_keras.layers.LSTM(3, recurrent_activation="hard_sigmoid")
    model = randomised(tf_keras.Sequential([tf_keras.Input((5, 4)), lstm, tf_keras.layers.Dense(3)]), RNG(0))
    parts = [dict(zip("ifco", np.split(weight, 4, axis=-1), strict=True)) for weight in lstm.get_weights()]
    gates = {f"{letter}_{gate}": part[gate] for gate in "icfo" for letter, part in zip("WUb", parts, strict=True)}
    write_keras1("old.h5", {"lstm_1": gates, "dense_1": dict(zip("Wb", model.get_weights()[-2:], strict=True))})
    inputs = RNG(1).normal(size=(6, 5, 4)).astype(np.float32)
    close(loaded("old.h5", 4, history=5).network(inputs), model(inputs))


def balancing_weights(activation):
    """Leans into the pole's fall. As relu, the tanh file's hidden unit is cut off on one side, and fails."""
    lean = np.array([[0.1], [0.5], [10.0], [2.0]])
    hidden, out = (lean, [[0.0, 1.0]]) if activation == "tanh" else (np.c_[-lean, lean], np.eye(2))
    bias = [0.0, 1e-6] if activation == "tanh" else [0.0, 0.0]
    write_keras1(
        "theirs.h5", {"dense_1": {"W": hidden, "b": np.zeros(hidden.shape[1])}, "dense_2": {"W": out, "b": bias}}
    )


@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_a_trial_settles_the_activation_and_says_how_to_override_it(activation, zoo):
    balancing_weights(activation)
    result = zoo("act --env CartPole-v1 --agent dqn --weights theirs.h5")
    assert f"using {activation}" in result.stderr and "--set activation=" in result.stderr and "500" in result.stdout
    assert not zoo("act --env CartPole-v1 --agent dqn --weights theirs.h5 --set activation=relu").stderr


def test_a_rival_must_clearly_beat_both_relu_and_chance():
    noise = RNG(0).normal(size=12)
    assert clearly_better(10 + noise, 170 + 30 * noise, 22 + 10 * noise)
    assert not clearly_better(10 + noise, 20 + noise, 22 + 10 * noise)
    assert not clearly_better(90 + noise, 120 + noise, 22 + 10 * noise)


def test_fewer_outputs_than_actions_are_refused_until_mapped(zoo):
    write_keras1("two.h5", {"dense_1": {"W": [[0.0, 0.0], [-1.0, 1.0]], "b": [0.0, 0.0]}})  # push along the motion
    line = "act --env MountainCar-v0 --agent dqn --weights two.h5"
    assert "2 outputs, but there are 3 actions" in zoo(line, status=1).stderr
    assert zoo(f"{line} --set actions=0,2 --json")["mean_return"] > -200
    zoo("weights export two.h5 ours.h5 --env MountainCar-v0 --set actions=0,2")
    assert zoo("act --env MountainCar-v0 --agent dqn --weights ours.h5 --json")["mean_return"] > -200


def test_inspect_and_train_take_a_strangers_file(zoo):
    balancing_weights("tanh")
    described = zoo("weights inspect theirs.h5 --json")
    assert described["layout"] == "Keras 1 weights only" and "CartPole-v1" in described["environments"]
    assert "Acrobot-v1" not in described["environments"] and described["layers"][0]["weight_shapes"] == [[4, 1], [1]]
    assert "dense_2" in zoo("weights inspect theirs.h5").stdout
    result = zoo("train --env CartPole-v1 --agent dqn --weights theirs.h5 --steps 2000 --set learning_rate=1e-9 --json")
    assert result["updates"] > 0 and result["best_score"] == 500


@pytest.mark.parametrize("source", ["rainbow", "lstm"])
def test_exports_give_the_same_actions_in_keras_and_litert(source, zoo):
    from ai_edge_litert.interpreter import Interpreter

    keras = startup.keras
    if source == "rainbow":
        agentzoo.RainbowAgent(
            gymnasium.spaces.Box(0, 255, (20, 20), np.uint8), 6, history=2, layer_norm=True, seed=0
        ).save("in.h5")
    else:
        randomised(keras.Sequential([keras.Input((3, 4)), keras.layers.LSTM(5), keras.layers.Dense(6)]), RNG(0)).save(
            "in.h5"
        )
    network = load_network("in.h5")
    inputs = RNG(0).uniform(0, 255 if source == "rainbow" else 1, (30, *network.input_shape)).astype(np.float32)
    for out in ("out.h5", "out.keras", "out.tflite"):
        zoo(f"weights export in.h5 {out}")
    assert "--force" in zoo("weights export in.h5 out.h5", status=2).stderr
    interpreter = Interpreter("out.tflite")
    interpreter.allocate_tensors()

    def in_litert(row):
        interpreter.set_tensor(interpreter.get_input_details()[0]["index"], row[None])
        interpreter.invoke()
        return interpreter.get_tensor(interpreter.get_output_details()[0]["index"])[0]

    in_keras = [keras.models.load_model(path, compile=False)(inputs) for path in ("out.h5", "out.keras")]
    for outputs in (*in_keras, list(map(in_litert, inputs))):
        close(outputs, network(inputs))
        np.testing.assert_array_equal(np.argmax(outputs, 1), network(inputs).argmax(1))

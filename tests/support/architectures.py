"""Randomly drawn Keras models, for any Keras that is passed in, and ways to save them."""

import json
import shutil

import h5py
import numpy as np

ACTIVATIONS = [
    "relu",
    "tanh",
    "sigmoid",
    "elu",
    "selu",
    "softplus",
    "softsign",
    "swish",
    "gelu",
    "hard_sigmoid",
    "linear",
]


def random_model(keras, seed):
    """A model with random weights, and inputs for it."""
    rng, layers = np.random.default_rng(seed), keras.layers

    def pick(*options):
        return options[rng.integers(len(options))]

    def size(low=2, high=7):
        return int(rng.integers(low, high))

    def usual():
        return {"activation": pick(*ACTIVATIONS), "use_bias": pick(True, True, False)}

    def lesser():
        return pick(
            lambda: layers.BatchNormalization(center=pick(True, False), scale=pick(True, False), axis=pick(-1, 1)),
            lambda: layers.LayerNormalization(center=pick(True, False), axis=pick(-1, 1)),
            lambda: layers.Dropout(0.5),
            lambda: layers.GaussianNoise(1.0),
            lambda: layers.Activation(pick(*ACTIVATIONS)),
            lambda: layers.LeakyReLU(pick(0.1, 0.3)),
            lambda: layers.ReLU(pick(None, 0.5), pick(0.0, 0.2), pick(0.0, 0.1)),
            lambda: layers.ELU(0.7),
            lambda: layers.Rescaling(0.5, 0.1),
            layers.PReLU,
            layers.Softmax,
        )()

    def spatial(rank):
        order = {"data_format": pick("channels_last", "channels_first") if rank == 2 else "channels_last"}
        shape = (size(9, 13),) * rank
        shape = (4, *shape) if order["data_format"] == "channels_first" else (*shape, 4)
        stride, padding = pick(1, 2), pick("valid", "same")
        geometry = {"kernel_size": pick(2, 3), "strides": stride, "padding": padding, **order, **usual()}
        convolutions = [lambda: getattr(layers, f"Conv{rank}D")(size(), dilation_rate=pick(1, 3 - stride), **geometry)]
        if order["data_format"] == "channels_last":
            convolutions += [
                lambda: getattr(layers, f"SeparableConv{rank}D")(size(), depth_multiplier=2, **geometry),
                lambda: getattr(layers, f"DepthwiseConv{rank}D")(depth_multiplier=pick(1, 2), **geometry),
                lambda: getattr(layers, f"Conv{rank}D")(6, groups=2, **geometry),
            ]
        else:
            convolutions = [lambda: layers.Conv2D(size(), **geometry)]
        pooling = getattr(layers, f"{pick('Max', 'Average')}Pooling{rank}D")
        ending = pick(layers.Flatten, getattr(layers, f"Global{pick('Max', 'Average')}Pooling{rank}D"))
        return shape, [
            getattr(layers, f"ZeroPadding{rank}D")(pick(0, 1, (1, 2)), **(order if rank == 2 else {})),
            pick(*convolutions)(),
            lesser(),
            pooling(pick(2, 3), pick(None, 1), pick("valid", "same"), **order),
            ending(**order),
        ]

    def recurrent():
        def one(sequences):
            kind = pick(layers.LSTM, layers.GRU, layers.SimpleRNN)
            gated = {} if kind is layers.SimpleRNN else {"recurrent_activation": pick("sigmoid", "hard_sigmoid")}
            gated |= {"reset_after": pick(True, False)} if kind is layers.GRU else {}
            return kind(
                size(), return_sequences=sequences, go_backwards=pick(False, True), use_bias=pick(True, False), **gated
            )

        return (size(), size()), [pick(one(True), layers.TimeDistributed(layers.Dense(size(), **usual()))), one(False)]

    def shuffled():
        return (2, 6), [
            layers.Reshape((3, -1)),
            layers.Permute((2, 1)),
            layers.Dense(size()),
            lesser(),
            layers.Flatten(),
        ]

    shape, stack = [
        lambda: ((size(),), []),
        shuffled,
        recurrent,
        lambda: spatial(1),
        lambda: spatial(2),
        lambda: spatial(2),
    ][seed % 6]()
    stack += [layer for _ in range(size(1, 3)) for layer in (layers.Dense(size(), **usual()), lesser())]
    if pick(True, False):
        model = keras.Sequential([keras.Input(shape), *stack, layers.Dense(3)])
    else:
        x = source = keras.Input(shape)
        for layer in stack:
            x = layer(x)
        inner = keras.Sequential([layers.Dense(size(), **usual()), layers.BatchNormalization(), layers.Dense(4)])
        merge = pick(layers.Add, layers.Subtract, layers.Multiply, layers.Average, layers.Maximum, layers.Concatenate)
        model = keras.Model(source, layers.Dense(3)(merge()([inner(x), layers.Dense(4, **usual())(x)])))
    return randomised(model, rng), rng.normal(size=(5, *shape)).astype(np.float32)


def randomised(model, rng):
    for variable in model.weights:
        drawn = rng.normal(0, 0.4, variable.shape).astype(np.float32)
        variable.assign(0.5 + np.abs(drawn) if "variance" in variable.name else drawn)
    return model


def save_weights(model):
    path = "model.weights.h5" if type(model).__module__.startswith("keras.") else "weights.h5"
    model.save_weights(path)
    return shutil.move(path, "any-name.h5f")


def write_keras1(path, layers, config=None):
    with h5py.File(path, "w") as file:
        root = file.create_group("model_weights") if config else file
        if config:
            file.attrs["model_config"] = json.dumps({"class_name": "Sequential", "config": config})
        root.attrs["layer_names"] = np.array(list(layers), "S")
        for name, weights in layers.items():
            group = root.create_group(name)
            group.attrs["weight_names"] = np.array([f"{name}_{key}" for key in weights], "S")
            for key, array in weights.items():
                group[f"{name}_{key}"] = array


def close(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-4)

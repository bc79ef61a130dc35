"""Seeded mutations of small model files."""

import json

import h5py
import numpy as np

import agentzoo
from agentzoo.learning.backend.startup import keras

ODD_VALUES = [None, True, -1, 0, 10**12, 1.5, "", "Lambda", [], [[]], {}, [0, 0], {"class_name": "Sequential"}]


def originals(folder):
    agentzoo.RainbowAgent(4, 2, hidden=(6,), quantiles=3, layer_norm=True, seed=0).save(folder / "ours.h5")
    layers = keras.layers
    keras.utils.set_random_seed(0)
    stack = [
        layers.Conv1D(3, 2, name="a"),
        layers.MaxPooling1D(name="b"),
        layers.LSTM(3, name="c"),
        layers.Dense(2, name="d"),
    ]
    whole = keras.Sequential([keras.Input((5, 4), name="in"), *stack], name="whole")
    whole.save(folder / "whole.h5")
    whole.save(folder / "whole.keras")
    plain = keras.Sequential([keras.Input((4,)), layers.Dense(5, name="a"), layers.Dense(2, name="b")], name="plain")
    plain.save_weights(folder / "plain.weights.h5")
    return [folder / name for name in ("ours.h5", "whole.h5", "whole.keras", "plain.weights.h5")]


def places(value):
    """Every (container, key) inside nested lists and dicts."""
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    return [place for key in keys for place in [(value, key), *places(value[key])]]


def mutants(folder, count, seed):
    """Changed bytes, cuts, and well-formed HDF5 whose JSON has one odd value."""
    rng, sources, path = np.random.default_rng(seed), originals(folder), folder / "mutant.h5"
    for number in range(count):
        rewrite_json = number % 3 == 0
        data = bytearray(sources[rng.integers(2 if rewrite_json else 4)].read_bytes())
        if not rewrite_json:
            in_use = np.flatnonzero(data) if rng.random() < 0.5 else np.arange(len(data))
            for position in rng.choice(in_use, rng.integers(1, 12)):
                data[position] = rng.choice([0, 255, rng.integers(256)])
            data = data[: rng.integers(len(data))] if rng.random() < 0.05 else data
        path.unlink(missing_ok=True)
        path.write_bytes(data)
        if rewrite_json:
            with h5py.File(path, "r+") as file:
                name = "agentzoo" if "agentzoo" in file.attrs and rng.random() < 0.3 else "model_config"
                spots = places(document := json.loads(file.attrs[name]))
                container, key = spots[rng.integers(len(spots))]
                container[key] = ODD_VALUES[rng.integers(len(ODD_VALUES))]
                file.attrs[name] = json.dumps(document)
        yield path

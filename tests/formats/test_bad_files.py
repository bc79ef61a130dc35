"""Each kind of bad model file gets its own message, and leaves the agent as it was."""

import json
import pickle
import tracemalloc
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest
from support.mutations import mutants

import agentzoo
from agentzoo.formats import container, hdf5

KERNEL = "model_weights/q/q/0"


def overwritten(data):
    return lambda path: path.write_bytes(data(path) if callable(data) else data)


def edited(change):
    def edit(path):
        with h5py.File(path, "r+") as file:
            change(file)

    return edit


def with_kernel(make):
    def change(file):
        del file[KERNEL]
        make(file)

    return edited(change)


def with_config(change):
    def edit(file):
        config = json.loads(file.attrs["model_config"])
        change(config["config"]["layers"])
        file.attrs["model_config"] = json.dumps(config)

    return edited(edit)


def virtual(file):
    layout = h5py.VirtualLayout((8, 2), "f4")
    layout[:] = h5py.VirtualSource("other.h5", "x", (8, 2))
    file.create_virtual_dataset(KERNEL, layout)


def archive(members):
    def write(path):
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as file:
            for name, size in members.items():
                file.writestr(name, bytes(size))

    return write


class Trap:
    def __reduce__(self):
        return open, ("ran", "w")


CASES = {
    "empty": (overwritten(b""), "it is empty"),
    "truncated": (overwritten(lambda path: path.read_bytes()[:3000]), "truncated"),
    "lfs": (overwritten(b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"), "git lfs pull"),
    "pickle": (overwritten(pickle.dumps(Trap())), "pickle"),
    "old pickle": (overwritten(pickle.dumps(Trap(), 0)), "pickle"),
    "web page": (overwritten(b"\n<!DOCTYPE html>"), "web page"),
    "pytorch": (archive({"archive/data.pkl": 9}), "PyTorch"),
    "zip bomb": (archive({"config.json": 2, "model.weights.h5": 20_000_000}), "over the limit"),
    "missing": (Path.unlink, "No such file"),
    "no model": (lambda path: h5py.File(path, "w").close(), "no Keras model"),
    "nan": (with_kernel(lambda file: file.create_dataset(KERNEL, data=np.full((8, 2), np.nan))), "NaN"),
    "wrong shape": (with_kernel(lambda file: file.create_dataset(KERNEL, data=np.ones((7, 2)))), r"\(7, 2\)"),
    "other inputs": (agentzoo.DQNAgent(5, 2).save, r"inputs shaped \(5,\)"),
    "other outputs": (agentzoo.DQNAgent(4, 3).save, "3 outputs"),
    "huge shape": (
        with_kernel(lambda file: file.create_dataset(KERNEL, (2**40, 2**20), "f4", chunks=(9, 9))),
        "declares",
    ),
    "large shape": (with_kernel(lambda file: file.create_dataset(KERNEL, (10**8,), "f4")), "declares"),
    "external link": (with_kernel(lambda file: file.__setitem__(KERNEL, h5py.ExternalLink("other.h5", "x"))), "link"),
    "soft link": (with_kernel(lambda file: file.__setitem__(KERNEL, h5py.SoftLink("/"))), "link"),
    "cycle": (with_kernel(lambda file: file.__setitem__(KERNEL, file["model_weights"])), "nests"),
    "external storage": (
        with_kernel(lambda file: file.create_dataset(KERNEL, (8, 2), "f4", external=[("other.bin", 0, 64)])),
        "another file",
    ),
    "virtual": (with_kernel(virtual), "another file"),
    "named module": (
        with_config(lambda layers: layers[2].update(class_name="Trap", module="trap")),
        "Trap, which is not",
    ),
    "named function": (with_config(lambda layers: layers[2]["config"].update(activation="trap.run")), "trap.run"),
    "huge input": (with_config(lambda layers: layers[0]["config"].update(batch_input_shape=[None, 10**12])), "over"),
    "deep json": (edited(lambda file: file.attrs.create("model_config", "[" * 100_000)), "not readable JSON"),
    "newer": (edited(lambda file: file.attrs.create("agentzoo", '{"format_version": 99}')), "upgrade"),
}


@pytest.mark.parametrize("case", CASES)
def test_a_bad_file_is_refused_with_its_cause(case, monkeypatch):
    damage, cause = CASES[case]
    Path("trap.py").write_text("open('ran', 'w')")
    monkeypatch.syspath_prepend(".")
    agentzoo.DQNAgent(4, 2, hidden=(8,), seed=1).save("bad.h5")
    damage(Path("bad.h5"))
    agent = agentzoo.DQNAgent(4, 2, seed=0)
    before = agent.q_values(np.ones(4)), repr(agent.settings), agent.epsilon
    tracemalloc.start()
    with pytest.raises(agentzoo.WeightsError, match=f"bad.h5: .*{cause}"):
        agent.load("bad.h5")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6 and not Path("ran").exists()
    np.testing.assert_equal((agent.q_values(np.ones(4)), repr(agent.settings), agent.epsilon), before)


@pytest.mark.parametrize(
    "behaviour, cause", [("import os; os.abort()", "crashed"), ("while True: pass", "still reading")]
)
def test_the_reader_outlives_a_crash_or_hang_of_the_hdf5_library(behaviour, cause, monkeypatch):
    agentzoo.DQNAgent(4, 2).save("model.h5")
    Path("child.py").write_text(behaviour)
    monkeypatch.setattr(hdf5, "__file__", "child.py")
    monkeypatch.setattr(container, "CHILD_SECONDS", 0.5 if "while" in behaviour else 60)
    with pytest.raises(agentzoo.WeightsError, match=cause):
        agentzoo.DQNAgent(4, 2).load("model.h5")


def test_mutated_files_load_or_get_a_clear_error():
    outcomes = set()
    for path in mutants(Path(), count=40, seed=0):
        try:
            agentzoo.DQNAgent(4, 2).load(path)
            outcomes.add("loaded")
        except agentzoo.WeightsError:
            outcomes.add("refused")
    assert outcomes == {"loaded", "refused"}

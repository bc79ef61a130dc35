"""Pictures, Atari's preprocessing, and the convolution path."""

import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from support.runs import rows_of, train_with_a_break, weights_of

import agentzoo
from agentzoo.learning import Architecture, Batch, LearnerSettings, build_network, traced
from agentzoo.learning.backend.startup import keras
from agentzoo.models import load_network
from agentzoo.models.encoders import Encoder
from agentzoo.models.files import read_model
from agentzoo.models.parts import make_encoder
from agentzoo.playing.setup import prepare
from agentzoo_atari.env import Atari

TINY = {"screen_size": 16, "hidden": (16,), "num_envs": 4, "train_every": 32, "batch_size": 16, "eval_episodes": 2}


@pytest.mark.parametrize("channels_first", [False, True])
def test_resizing_takes_the_mean_grey_of_each_area(channels_first):
    picture = np.random.default_rng(0).integers(256, size=(96, 64, 3), dtype=np.uint8)
    given = picture.transpose(2, 0, 1) if channels_first else picture
    encoder = make_encoder(spaces.Box(0, 255, given.shape, np.uint8), 32, grey=True)
    expected = (picture @ [0.299, 0.587, 0.114]).reshape(32, 3, 32, 2).mean(axis=(1, 3))
    np.testing.assert_allclose(encoder.one(given)[0], expected, atol=1.5)


@pytest.mark.parametrize(
    "shape, seen", [((210, 160, 3), (4, 84, 84)), ((64, 64, 3), (4, 64, 64, 3)), ((4, 84, 84), (4, 84, 84))]
)
def test_pictures_are_stacked_and_large_ones_resized(shape, seen):
    assert agentzoo.DQNAgent(spaces.Box(0, 255, shape, np.uint8), 2).network.input_shape == seen


def test_learning_beside_stepping_learns_and_resumes_to_the_same_weights():
    settings = TINY | {"prioritized": True, "n_step": 2, "updates": 4, "learning_starts": 64, "buffer_size": 200}
    settings |= {"learning_rate": 3e-3, "gamma": 0.5, "steps": 960, "overlap": True}
    agentzoo.train("test/Dot-v0", "dqn", out="straight", **settings)
    assert agentzoo.act("test/Dot-v0", "dqn", weights="straight/last.h5", episodes=10).mean_return == 3
    train_with_a_break("test/Dot-v0", "dqn", at=500, **settings)
    np.testing.assert_equal(weights_of("broken/last.h5"), weights_of("straight/last.h5"))


@pytest.mark.parametrize("life_loss, least, most", [(True, 0.95, 1.05), (False, 1.6, 2.4)])
def test_a_lost_life_ends_the_return_but_not_the_score(life_loss, least, most):
    settings = {"hidden": (), "gamma": 0.75, "learning_rate": 0.03, "q_lambda": 0, "train_every": 64}
    result = agentzoo.train("test/Mortal-v0", "pqn", steps=6000, life_loss=life_loss, out="run", **settings)
    assert least < load_network("run/last.h5")(np.ones((1, 1))).max() < most
    assert result.best_score == 3


def test_a_strangers_atari_network_gets_resized_pictures(caplog):
    layers = [keras.Input((4, 84, 84)), keras.layers.Permute((2, 3, 1)), keras.layers.Conv2D(2, 8, 8)]
    keras.Sequential([*layers, keras.layers.Flatten(), keras.layers.Dense(6)]).save("old.keras")
    assert agentzoo.act("ALE/Pong-v5", "dqn", weights="old.keras", max_steps=3).steps == 3
    assert "resized to 84 × 84" in caplog.text


def play(env, seed, steps):
    rng = np.random.default_rng(0)
    return [env.reset(seed=seed)[0], *(env.step(rng.integers(env.action_space.n)) for _ in range(steps))]


@pytest.mark.parametrize("env_id, sticky", [("ALE/Pong-v5", 0.25), ("PongNoFrameskip-v4", 0.0)])
def test_atari_frames_are_the_native_ones_with_the_ids_own_sticky_actions(env_id, sticky):
    from ale_py.vector_env import AtariVectorEnv

    native, rng = AtariVectorEnv("pong", 1, repeat_action_probability=sticky), np.random.default_rng(0)
    native.reset(seed=7)
    for _ in range(3 if sticky else 0):  # FIRE is held
        native.step(np.array([1]))
    with prepare("dqn", env_id).environment.make(render_mode="rgb_array") as env:
        for frame, reward, *_ in play(env, 7, 80)[1:]:
            stacks, rewards, *_ = native.step(rng.integers(6, size=1))
            assert np.array_equal(frame, stacks[0, -1]) and reward == rewards[0]
        screen = env.render()
    assert screen.shape == (210, 160, 3)
    assert (
        np.corrcoef(
            make_encoder(spaces.Box(0, 255, screen.shape, np.uint8), 84, True).one(screen).ravel(), frame.ravel()
        )[0, 1]
        > 0.98
    )
    assert gymnasium.make(env_id).observation_space.shape == (210, 160, 3)


def test_breakout_is_served_despite_sticky_actions():
    with prepare("dqn", "ALE/Breakout-v5").environment.make() as env:
        for seed in range(12):
            env.reset(seed=seed)
            frames = [env.step(0)[0] for _ in range(10)]
            assert not np.array_equal(frames[-1], frames[-3]), "no ball is moving"


def test_a_range_of_frame_skips_is_drawn_from_the_seed():
    def episode(env, seed):
        env.reset(seed=seed)
        return next(steps for steps in range(1, 601) if env.step(0)[3])

    with Atari(game="pong", frameskip=(2, 5), noop_max=0, use_fire_reset=False, max_num_frames_per_episode=600) as env:
        lengths = [episode(env, seed) for seed in (0, 1, 2, 0)]
    assert np.mean(lengths) == pytest.approx(200, rel=0.05) and lengths[0] == lengths[3] and len(set(lengths)) > 1


def test_atari_scores_are_raw_and_for_whole_games_while_training_sees_lives_and_clipped_rewards():
    seen = []
    settings = TINY | {"num_envs": 1, "learning_starts": 10_000, "eval_every": 0, "noop_max": 5}
    agentzoo.train("ALE/SpaceInvaders-v5", "dqn", steps=1100, out="run", on_progress=seen.append, **settings)
    game, memory = rows_of("run/episodes.csv")[0], seen[0].agent.memory
    rewards, ends = memory.rewards[: int(game["length"])], memory.terminated[: int(game["length"])]
    assert set(rewards) == {0, 1} and float(game["return"]) >= 5 * rewards.sum()
    assert ends.sum() == 3 and ends[-1] and memory.age[np.flatnonzero(ends)[0] + 1] == 3
    recorded = read_model("run/last.h5").metadata["settings"]
    assert (recorded["noop_max"], recorded["frame_skip"], recorded["life_loss"]) == (5, 4, True)
    assert agentzoo.load_agent("pqn", "ALE/SpaceInvaders-v5", "run/last.h5").make_env().spec.kwargs["noop_max"] == 5


def test_arguments_that_the_native_form_lacks_get_the_plain_game(caplog):
    assert agentzoo.act("ALE/Pong-v5", "dqn", env_args={"obs_type": "ram"}, max_steps=3).steps == 3
    assert "With obs_type, the game runs in its plain form" in caplog.text


def test_shipped_pong_scores_without_tensorflow():
    script = (
        "import agentzoo, sys; result = agentzoo.act('ALE/Pong-v5', 'pqn', max_steps=1200);"
        "assert result.shipped and result.mean_return >= 3 and not {'tensorflow', 'keras'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stderr == b""


def small_convolutions():
    encoder = Encoder(spaces.Box(0, 255, (16, 16), np.uint8))
    return build_network(encoder, 3, Architecture((8,), history=2), np.random.default_rng(0))


@pytest.mark.slow
def test_bfloat16_learns_what_float32_does():
    inputs = np.random.default_rng(1).integers(256, size=(8, 2, 16, 16), dtype=np.uint8)
    before, moved = small_convolutions()(inputs), {}
    for precision in ("float32", "bfloat16"):
        agent = agentzoo.DQNAgent(spaces.Box(0, 255, (16, 16), np.uint8), 3, precision=precision, learning_rate=1e-3)
        agent.adopt({"q": (network := small_convolutions())})
        agent.update(Batch.of_targets(inputs, np.arange(8) % 3, np.ones(8)), 1)
        moved[agent.learner.precision] = network(inputs) - before
        np.testing.assert_allclose(agent.learner.forward("q", inputs), network(inputs), atol=5e-3)
    assert 0 < np.abs(moved["bfloat16"] - moved["float32"]).max() < 0.2 * np.abs(moved["float32"]).max()


@pytest.mark.parametrize("has_units, rows, chosen", [(True, 10**6, True), (True, 2, False), (False, 10**6, False)])
def test_bfloat16_is_chosen_only_for_large_work_on_a_cpu_that_has_it(has_units, rows, chosen, monkeypatch):
    monkeypatch.setattr(traced, "has_bfloat16", lambda: has_units)
    precision = traced.choose_precision([small_convolutions()], "cpu", LearnerSettings(batch_size=rows), None)
    assert (precision == "bfloat16") == chosen


@pytest.mark.parametrize("has_units", [True, False])
def test_a_resumed_run_keeps_its_precision_unless_this_cpu_would_emulate_it(has_units, monkeypatch):
    monkeypatch.setattr(traced, "has_bfloat16", lambda: has_units)

    def resumed(asked, used):
        return traced.choose_precision([small_convolutions()], "cpu", LearnerSettings(precision=asked), used)

    assert resumed("auto", "bfloat16") == ("bfloat16" if has_units else "float32")
    assert resumed("auto", "float32") == "float32"
    assert resumed("bfloat16", "bfloat16") == "bfloat16"


def test_a_missing_gpu_is_named_and_a_resume_may_change_the_device(zoo):
    from agentzoo.learning import backend

    if backend.load(through_keras=True).has_gpu():
        pytest.skip("this machine has one")
    assert "finds no GPU" in zoo("train --env CartPole-v1 --agent dqn --device gpu --out run", status=2).stderr
    assert zoo("train --resume run --device cpu --steps 16 --json")["steps"] >= 16

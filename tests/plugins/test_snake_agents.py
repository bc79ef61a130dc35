import gymnasium
import numpy as np
import pytest
from support.snake import untrained_weights

import agentzoo
from agentzoo_snake import lanes


@pytest.mark.parametrize("size", range(4, 12))
def test_any_choice_among_the_safe_moves_fills_the_field(size):
    envs = gymnasium.make_vec("snake-v0", 16, size=size, view="lanes", actions="relative", autoreset_mode="Disabled")
    views, ended, rng = envs.reset(seed=0)[0], np.zeros(1, bool), np.random.default_rng(0)
    while not ended.all():
        views, _, terminated, truncated, info = envs.step(
            (views[:, lanes.SAFE_FLAGS :] + rng.random((16, 3))).argmax(axis=1)
        )
        ended = terminated | truncated
    assert info["won"].all()


def test_mirroring_swaps_left_and_right():
    view = gymnasium.make("snake-v0", view="lanes", actions="relative").reset(seed=0)[0]
    other = lanes.mirrored(view)
    np.testing.assert_array_equal(other[:225].reshape(15, 15), view[:225].reshape(15, 15)[:, ::-1])
    np.testing.assert_array_equal(other[225:229], view[225:229] * [1, -1, 1, -1])
    np.testing.assert_array_equal(other[229:].reshape(2, 3), view[229:].reshape(2, 3)[:, ::-1])


def test_the_network_is_what_makes_it_fast(tmp_path):
    trained = agentzoo.act("snake-v0", "snake", episodes=100).metrics
    untrained = agentzoo.act("snake-v0", "snake", episodes=100, weights=untrained_weights(tmp_path / "new.h5")).metrics
    assert trained["won"] == 1 and trained["moves"] < 590 and untrained["moves"] > 800


@pytest.mark.parametrize("agent", ["snake", "hamilton"])
@pytest.mark.parametrize("size", [6, 7, 10])
def test_other_fields_are_filled(agent, size):
    assert agentzoo.act("snake-v0", agent, episodes=8, env_args={"size": size}).metrics["length"] >= 0.98 * size**2


def test_the_scripted_baseline_takes_about_630_moves():
    metrics = agentzoo.act("snake-v0", "hamilton", episodes=40).metrics
    assert metrics["won"] == 1 and metrics["moves"] == pytest.approx(632, abs=30)


@pytest.mark.parametrize("safety", [True, False])
def test_it_trains_with_a_normaliser_and_without_the_rule_and_stays_blind_to_it(safety):
    small = {"hidden": 8, "num_envs": 8, "learning_starts": 64, "train_every": 128, "updates": 1, "eval_every": 0}
    agentzoo.train("snake-v0", "snake", steps=512, out="run", safety=safety, normalize=True, **small)
    network = agentzoo.load_agent("snake", "snake-v0", "run/last.h5").network
    assert np.ptp(network.find("normalizer").weights[0]) > 0.1
    views = np.zeros((2, lanes.VIEW_WIDTH), np.float32)
    views[1, lanes.SAFE_FLAGS :] = 1
    np.testing.assert_allclose(*network(views), atol=1e-6)

import gymnasium
import numpy as np
import pytest
from support.sailing import WINDY, nine_starts, optimum, share_of_optimum

import agentzoo
from agentzoo_sailing.rules import BEAR_OFF, LUFF


def sail(actions, **arguments):
    env = gymnasium.make("sailing-v0", **arguments)
    env.reset(seed=0)
    return [env.step(action) for action in actions]


def test_dynamic_programming_gives_the_published_optimum():
    np.testing.assert_allclose(optimum(), [66.84, 68.07, 68.82, 69.17, 69.27, 65.28, 64.63, 64.02, 63.46], atol=0.005)


def test_a_turn_comes_after_five_samples():
    ((view, reward, *_),) = sail([BEAR_OFF], heading=3)
    np.testing.assert_array_equal(view[0], [8] * 25 + [9] * 5)
    assert reward == pytest.approx((1.663 * np.cos(np.radians(3)) + 1.757 * np.cos(np.radians(4))) / 2 / 2.4)


def test_the_flow_stalls_at_16_and_reattaches_only_below_6():
    views = [view[:, -1] for view, *_ in sail([BEAR_OFF] * 2 + [LUFF] * 11 + [BEAR_OFF] * 2, heading=9)]
    speeds = [round(float(made_good / np.cos(np.radians(angle - 5))), 3) for angle, made_good in views]
    assert speeds[:3] == [2.115, 1.557, 1.551]
    assert speeds[-5:] == [1.502, 1.434, 1.295, 1.422, 1.545]


@pytest.mark.parametrize("heading, action, made_good", [(24, BEAR_OFF, 1.5), (-5, LUFF, 0.007)])
def test_a_turn_out_of_range_is_cancelled(heading, action, made_good):
    view, reward, *_ = sail([action] * 2, heading=heading)[-1]
    assert (view[0] == heading + 5).all() and reward == pytest.approx(made_good / 2.4)


def test_a_gust_comes_at_step_40_and_the_episode_ends_at_80():
    steps = sail([BEAR_OFF, LUFF] * 40, heading=3, gust=3)
    shifts = np.array([view[0, -1] - 8 for view, *_ in steps[1::2]])
    assert not shifts[:20].any() and np.ptp(shifts[20:]) == 0 and 0 < abs(shifts[-1]) <= 3
    assert [step[3] for step in steps] == [False] * 79 + [True]


@pytest.mark.parametrize("agent", ["sailing", "helmsman"])
def test_it_sails_near_the_optimum_and_recovers_from_stalls(agent):
    results = nine_starts(agent)
    assert 0.99 <= share_of_optimum(results) <= 1 + 1e-9
    assert all(0 < result.metrics["stalled_share"] < 0.3 for result in results[5:])


def test_the_shipped_agent_keeps_up_with_the_controller_in_a_shifting_wind():
    learned, written = (
        agentzoo.act("sailing-v0", name, episodes=150, env_args=WINDY) for name in ("sailing", "helmsman")
    )
    assert learned.mean_return >= 0.985 * written.mean_return


@pytest.mark.parametrize("arguments", [{"heading": 90}, {"spread": -1}, {"gust": "high"}, {"spread": []}])
def test_a_bad_argument_is_named(arguments):
    with pytest.raises(agentzoo.UsageError, match=next(iter(arguments))):
        gymnasium.make("sailing-v0", **arguments)

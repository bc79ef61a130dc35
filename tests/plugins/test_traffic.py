import gymnasium
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import agentzoo
from agentzoo_traffic import rules

PATHS = {
    **{"SN": "22 12 02", "SE": "22", "SW": "21 11 01 00", "NS": "00 10 20", "NE": "01 11 21 22", "NW": "00"},
    **{"EN": "02", "ES": "12 11 10 20", "EW": "02 01 00", "WN": "10 11 12 02", "WS": "20", "WE": "20 21 22"},
}
ROUTES = ["NE", "NS", "NW", "ES", "EW", "EN", "SW", "SN", "SE", "WN", "WE", "WS"]
GREEN = [["N+", "S+"], ["W+", "E+"], *([f"{side}<", f"{side}+"] for side in "NESW")]


@given(seed=st.integers(0, 1000), rate=st.integers(1, 6), hold=st.integers(1, 12))
def test_the_junction_matches_one_that_moves_each_car(seed, rate, hold):
    env, rng = gymnasium.make("traffic-v0", rate=rate, max_episode_steps=150), np.random.default_rng(seed)
    env.reset(seed=seed)
    games, queues, crossing, waits = (
        env.unwrapped.games,
        {f"{side}{lane}": [] for side in "NESW" for lane in "<+"},
        [],
        [],
    )

    def take_arrivals(now):
        for line, (_, end), queue in zip(games.lines[0], games.spans[0], queues.values(), strict=True):
            queue += [(now, ROUTES[route]) for arrived, route in line[:end] if arrived == now]

    def ahead(car, now):
        return PATHS[car[1]].split()[(now - car[0]) // 3 :]

    take_arrivals(0)
    for now in range(150):
        phase = rng.integers(6) if now % hold == 0 else phase  # noqa: F821
        admitted = 0
        for queue in filter(None, (queues[name] for name in GREEN[phase])):
            route, path = queue[0][1], PATHS[queue[0][1]].split()
            if not any(set(path[:1] if car[1] == route else path) & set(ahead(car, now)) for car in crossing):
                waits.append(now - queue.pop(0)[0])
                crossing, admitted = [*crossing, (now, route)], admitted + 1
        observation, reward, *_ = env.step(phase)
        take_arrivals(now + 1)
        occupied = [cells[0] for car in crossing if (cells := ahead(car, now + 1))]
        assert len(occupied) == len(set(occupied))
        held = {cell for car in crossing for cell in ahead(car, now + 1)}
        assert observation[:9].tolist() == [f"{row}{column}" in held for row in range(3) for column in range(3)]
        assert reward == pytest.approx(
            admitted - sum(now + 1 - queue[0][0] for queue in queues.values() if queue) / 6000
        )
    assert games.tallies[0, [rules.CARS, rules.SERVED_WAIT]].tolist() == [150 // rate + 1, sum(waits)]


def test_cars_that_are_never_served_count():
    result = agentzoo.act("traffic-v0", "specific", env_args={"bias": 1}, action=1)  # green for the empty road
    assert (result.steps, result.truncated) == (1500, 1)
    assert result.metrics == {"cars": 250, "max_wait": 1500, "mean_wait": 1500 - 747 / 2}


def test_the_greedy_rule_admits_whenever_anyone_can_enter():
    agent = agentzoo.load_agent("admit-now", "traffic-v0")
    env = agent.make_env()
    observation, games = env.reset(seed=0)[0], env.unwrapped.games
    for now in range(700):
        can = any(rules.is_free(games.cells[0], route, now) for route in np.flatnonzero(observation[25:]))
        observation, reward, *_ = env.step(agent.act(observation))
        assert (reward > 0) == can


@pytest.mark.parametrize("bias", [0.5, 0.8])
def test_the_shipped_dqn_keeps_up_with_the_greedy_rule(bias):
    learned, greedy, cycle = (
        agentzoo.act("traffic-v0", agent, episodes=8, env_args={"bias": bias}).metrics["mean_wait"]
        for agent in ("dqn", "admit-now", "fixed-cycle")
    )
    assert learned <= 1.1 * greedy and learned <= cycle / 2

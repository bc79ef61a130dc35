import collections
import copy

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode
from hypothesis import given
from hypothesis import strategies as st

from agentzoo import Kernels, UsageError
from agentzoo_snake import rules

STEPS = [(-1, 0), (0, 1), (1, 0), (0, -1)]


class PlainSnake:
    """The rules with a list for the body. It takes the food's place from the real game."""

    def __init__(self, size):
        self.size, self.heading = size, 0
        self.body = collections.deque((size // 2 + behind, size // 2) for behind in range(3))

    def step(self, action, food):
        self.heading = self.heading if action == (self.heading + 2) % 4 else action
        head = tuple(np.add(self.body[0], STEPS[self.heading]))
        if not all(1 <= place <= self.size for place in head) or head in list(self.body)[:-1]:
            return -1
        self.body.appendleft(head)
        if head != food:
            self.body.pop()
        return int(head == food)

    def grid(self, food):
        grid = np.pad(np.zeros((self.size, self.size), int), 1, constant_values=1)
        grid[food] = 4
        for cell in self.body:
            grid[cell] = 2
        grid[self.body[0]] = 3
        return grid

    def ego(self, food):
        field = np.pad(np.ones((self.size, self.size)), 8)
        for behind, (row, column) in enumerate(self.body):
            field[row + 7, column + 7] = -(len(self.body) - behind) / len(self.body)
        row, column = self.body[0]
        window = np.rot90(field[row : row + 15, column : column + 15], self.heading)
        offset = np.subtract(food, self.body[0])
        turned = np.array([offset @ STEPS[self.heading], offset @ STEPS[(self.heading + 1) % 4]])
        return np.concatenate([window.ravel(), turned / self.size, np.sign(turned)])


def food_in(grid):
    return tuple(np.argwhere(grid == 4)[0])


@given(st.integers(4, 12), st.integers(0, 2**64))
def test_rules_and_views_match_a_plain_implementation(size, seed):
    env, ego_env, plain = (
        gymnasium.make("snake-v0", size=size),
        gymnasium.make("snake-v0", size=size, view="ego"),
        PlainSnake(size),
    )
    (grid, _), (ego, _), rng = env.reset(seed=seed), ego_env.reset(seed=seed), np.random.default_rng(seed)
    for _ in range(150):
        food = food_in(grid)
        np.testing.assert_array_equal(grid, plain.grid(food))
        np.testing.assert_allclose(ego, plain.ego(food), atol=1e-6)
        # Mostly the best move, so that the snake grows; sometimes any move, so that it also dies.
        tries = [copy.deepcopy(plain) for _ in range(4)]
        merit = [
            100 * twin.step(a, food) - np.abs(np.subtract(twin.body[0], food)).sum() for a, twin in enumerate(tries)
        ]
        action = int(np.argmax(merit) if rng.random() < 0.95 else rng.integers(4))
        (grid, reward, terminated, truncated, info), ego = env.step(action), ego_env.step(action)[0]
        assert reward == plain.step(action, food)
        assert terminated == (reward == -1 or len(plain.body) == size * size)
        if terminated or truncated:
            assert info["length"] == len(plain.body)
            break


def test_a_hamiltonian_cycle_fills_the_field_in_about_976_moves():
    def action(row, column):
        if row == 1:
            return 2 if column == 1 else 3
        if column % 2:
            return 1 if row == 8 else 2
        return 1 if row == 2 and column != 8 else 0

    table = np.array([[action(row, column) for column in range(10)] for row in range(10)]).ravel()
    envs = gymnasium.make_vec("snake-v0", 300, autoreset_mode=AutoresetMode.DISABLED)
    grids, terminated = envs.reset(seed=0)[0], np.zeros(1, bool)
    while not terminated.all():
        grids, _, terminated, truncated, info = envs.step(table[(grids == 3).reshape(300, -1).argmax(1)])
        assert not truncated.any()
    assert info["won"].all() and (info["length"] == 64).all()
    assert info["moves"].mean() == pytest.approx(976, abs=25)


def test_circling_is_truncated_as_looped():
    env = gymnasium.make("snake-v0", actions="relative")
    env.reset(seed=0)
    outcomes = [env.step(2)[1:] for _ in range(256)]
    assert not any(reward or terminated or truncated for reward, terminated, truncated, _ in outcomes[:-1])
    assert outcomes[-1] == (0, False, True, {"length": 3, "won": False, "looped": True, "moves": 256})


def test_food_is_uniform_over_free_cells():
    grids, _ = gymnasium.make_vec("snake-v0", 61_000).reset(seed=0)
    counts = (grids == 4).sum(axis=0)[np.isin(grids[0], (0, 4))]
    assert len(counts) == 61
    assert ((counts - 1000) ** 2 / 1000).sum() < 100  # χ² with 60 degrees of freedom


@pytest.mark.parametrize("view", ["grid", "ego", "pixels"])
@pytest.mark.parametrize("mode", AutoresetMode)
def test_the_batch_plays_the_same_episodes_as_single_games(view, mode):
    arguments = {"view": view, "size": 5, "actions": "relative"}
    native = gymnasium.make_vec("snake-v0", 8, autoreset_mode=mode, **arguments)
    singles = gymnasium.make_vec("snake-v0", 8, "sync", {"autoreset_mode": mode}, **arguments)
    np.testing.assert_array_equal(native.reset(seed=7)[0], singles.reset(seed=7)[0])
    for actions in np.random.default_rng(0).integers(3, size=(60, 8)):
        ours, theirs = native.step(actions), singles.step(actions)
        np.testing.assert_equal(ours[:4], theirs[:4])
        ended = ours[2] | ours[3]
        if ended.any() and mode is AutoresetMode.SAME_STEP:
            np.testing.assert_array_equal(ours[4]["final_obs"][ended], np.stack(theirs[4]["final_obs"][ended]))
        if ended.any() and mode is AutoresetMode.DISABLED:
            np.testing.assert_array_equal(*(envs.reset(options={"reset_mask": ended})[0] for envs in (native, singles)))


@pytest.mark.parametrize("view", ["grid", "ego"])
def test_compiled_and_interpreted_rules_agree(view, monkeypatch):
    def play():
        env = gymnasium.make("snake-v0", view=view, size=4, actions="relative")
        moves = np.random.default_rng(0).integers(3, size=(30, 12))
        return [[env.reset(seed=2**62 + i), *map(env.step, row)] for i, row in enumerate(moves)]

    rules.KERNELS.compile()
    compiled = play()
    monkeypatch.setattr(Kernels, "run", lambda self, kernel, *arguments: kernel(*arguments))
    np.testing.assert_equal(play(), compiled)


@pytest.mark.parametrize("view", ["grid", "ego", "pixels"])
def test_it_passes_gymnasiums_checker(view):
    env = gymnasium.make("snake-v0", view=view, render_mode="rgb_array").unwrapped
    check_env(env)
    assert env.render().shape == (400, 400, 3)


@pytest.mark.parametrize("arguments", [{"size": 3}, {"size": 8.5}, {"size": 10**6}, {"view": "top"}, {"actions": 3}])
def test_a_bad_argument_is_named(arguments):
    with pytest.raises(UsageError, match=next(iter(arguments))):
        gymnasium.make("snake-v0", **arguments)

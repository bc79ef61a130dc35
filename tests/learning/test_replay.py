import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentzoo.learning.history import History
from agentzoo.learning.priorities import Priorities
from agentzoo.learning.replay import Replay
from agentzoo.learning.rollout import lambda_returns

GAMMA = 0.9


@given(
    num_envs=st.integers(1, 3), rows=st.integers(1, 9), history=st.integers(1, 4), n_step=st.integers(1, 5),
    steps=st.integers(1, 40), prioritized=st.booleans(), seed=st.integers(0, 1000),
)  # fmt: skip
def test_samples_equal_those_of_a_naive_buffer(num_envs, rows, history, n_step, steps, prioritized, seed):
    def make():
        return Replay(rows * num_envs, (1,), np.float32, num_envs, history, 0.5 if prioritized else None)

    rng, replay, acting = np.random.default_rng(seed), make(), History(history)
    naive, episodes = {}, [None] * num_envs  # each action is a unique number, which names its transition
    frames, episode_start = rng.random((num_envs, 1), np.float32), np.ones(num_envs, bool)
    for t in range(steps):
        following, rewards, legal = (
            rng.random((num_envs, 1), np.float32),
            rng.random(num_envs),
            rng.random((num_envs, 2)) < 0.5,
        )
        over, truncated, lost_life = rng.random((3, num_envs)) < 0.15
        terminated = over | lost_life
        actions, seen = t * num_envs + np.arange(num_envs), acting.push(frames, episode_start=episode_start).copy()
        replay.add(frames, actions, rewards, following, terminated, episode_start, legal)
        for env_index in range(num_envs):
            episodes[env_index] = [] if episode_start[env_index] else episodes[env_index]
            naive[actions[env_index]] = (episodes[env_index], len(episodes[env_index]), seen[env_index])
            episodes[env_index].append(
                (frames[env_index], rewards[env_index], following[env_index], terminated[env_index], legal[env_index])
            )
        episode_start = over | truncated
        frames = np.where(episode_start[:, None], rng.random((num_envs, 1), np.float32), following)
        if t == steps // 2:
            replay, state = make(), replay.get_state()
            replay.set_state(state)

    batch = replay.gather(replay.draw(600, rng), GAMMA, n_step)
    assert set(batch.actions) == set(range(max(steps - rows, 0) * num_envs, steps * num_envs))
    assert len(replay) == min(steps, rows) * num_envs
    for row in np.unique(batch.actions, return_index=True)[1]:
        episode, start, seen = naive[batch.actions[row]]
        taken = episode[start : start + n_step]
        taken = taken[: next((k + 1 for k, step in enumerate(taken) if step[3]), n_step)]
        film = np.array([episode[0][0]] * history + [step[2] for step in episode])
        np.testing.assert_array_equal(batch.inputs[row].ravel(), film[start : start + history].ravel())
        np.testing.assert_array_equal(batch.inputs[row], seen)
        assert batch.returns[row] == pytest.approx(sum(GAMMA**k * step[1] for k, step in enumerate(taken)), abs=1e-5)
        assert batch.discounts[row] == pytest.approx(0 if taken[-1][3] else GAMMA ** len(taken))
        if not taken[-1][3]:
            np.testing.assert_array_equal(batch.next_inputs[row].ravel(), film[start + len(taken) :][:history].ravel())
            np.testing.assert_array_equal(batch.next_legal[row], taken[-1][4])


@pytest.mark.parametrize("size", [1, 16, 17, 300])
def test_priorities_are_drawn_in_proportion(size):
    rng, tree = np.random.default_rng(0), Priorities(size)
    wanted = rng.random(size) * (np.arange(size) % 3 != 1)
    tree.set(np.arange(size), wanted)
    drawn = np.bincount(tree.sample(200_000, rng), minlength=size) / 200_000
    assert not drawn[wanted == 0].any()
    np.testing.assert_allclose(drawn, wanted / wanted.sum(), atol=0.003)


def test_full_importance_weights_undo_the_priorities():
    rng, replay = np.random.default_rng(0), Replay(4, (1,), np.float32, 4, priority_exponent=1.0)
    frames = np.zeros((4, 1), np.float32)
    replay.add(frames, np.arange(4), 0, frames, np.ones(4, bool), np.ones(4, bool))
    replay.prioritise(np.arange(4), np.array([1.0, 2.0, 4.0, 8.0]))
    batch = replay.gather(replay.draw(100_000, rng), GAMMA, correction=1.0)
    np.testing.assert_allclose(np.bincount(batch.actions) / 100_000, np.array([1, 2, 4, 8]) / 15, atol=0.01)
    np.testing.assert_allclose(np.bincount(batch.actions, batch.weights) / 100_000, 0.25, atol=0.01)


def test_errors_that_come_late_never_revive_an_entry_that_has_left():
    rng, replay, frame = np.random.default_rng(0), Replay(4, (1,), np.float32, priority_exponent=1.0), np.zeros((1, 1))
    for action in range(6):
        if action == 4:
            drawn = replay.draw(50, rng)
        replay.add(frame, action, 0, frame, False, np.zeros(1, bool))
    replay.prioritise(drawn, np.full(50, 5.0), drawn_at=4)
    counts = np.bincount(replay.gather(replay.draw(12_000, rng), GAMMA).actions)
    np.testing.assert_allclose(counts / 1000, [0, 0, 5, 5, 1, 1], atol=0.2)


def test_q_lambda_returns_by_hand():
    rewards, values = np.array([[1.0], [2.0], [3.0], [4.0]]), np.array([[10.0], [20.0], [30.0], [40.0]])
    discounts = np.array([[0.5], [0.5], [0.0], [0.5]])  # step 1 is truncated, step 2 terminates
    last = np.array([[False], [True], [True], [True]])
    returns = lambda_returns(rewards, discounts, values, last, decay=0.25)
    assert returns.ravel().tolist() == [1 + 0.5 * (0.25 * 12 + 0.75 * 10), 12, 3, 24]

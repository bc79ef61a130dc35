"""Agents as Python objects: attributes, copies, subclasses and forks."""

import copy
import pickle
import subprocess
import sys
from importlib.metadata import EntryPoint

import numpy as np
import pytest

import agentzoo
from agentzoo.learning import Replay
from agentzoo.learning.history import History
from agentzoo.models import load_network
from agentzoo.registry.agents import agent_entries
from agentzoo.registry.plugins import AGENTS, Entry


def live(agent, steps, seed=0):
    """The tutorial loop on random frames. Returns the actions and losses."""
    rng, trace = np.random.default_rng(seed), []
    for _ in range(steps):
        state, next_state = rng.normal(size=(2, *agent.observation_space.shape))
        trace.append(action := agent.act(state))
        agent.remember(state, action, rng.normal(), next_state, rng.random() < 0.1)
        trace.append(agent.replay(8))
    return trace


@pytest.mark.parametrize("name, value", [("gamma", 0.5), ("learning_rate", 0.1), ("loss", "huber"), ("double", False)])
def test_assigning_a_setting_does_what_giving_it_does(name, value):
    given, assigned, plain = (agentzoo.DQNAgent(3, 4, seed=0, hidden=(8,), **s) for s in ({name: value}, {}, {}))
    assert all(agent.learner for agent in (given, assigned, plain))  # it must reach a learner that is already built
    setattr(assigned, name, value)
    assert getattr(assigned, name) == value
    assert live(assigned, 30) == live(given, 30) != live(plain, 30)


@pytest.mark.parametrize(
    "name, value, cause",
    [("gamma", 2, "not valid"), ("hidden", (3,), "is fixed"), ("epsilon_min", 0.1, "epsilon_final")],
)
def test_an_assignment_that_cannot_work_is_refused(name, value, cause):
    with pytest.raises(agentzoo.UsageError, match=cause):
        setattr(agentzoo.DQNAgent(3, 2), name, value)


def test_a_subclass_keeps_attributes_of_its_own():
    class Mine(agentzoo.DQNAgent):
        def __init__(self):
            super().__init__(3, 2)
            self.history, self.loss, self.epsilon_min = [], 0.0, 0.1

    agent = Mine()
    assert (agent.history, agent.loss, agent.settings.history, agent.settings.loss) == ([], 0.0, 1, "squared")


@pytest.mark.parametrize("kind", ["RainbowAgent", "PQNAgent", "AsyncQAgent"])
def test_a_copy_carries_on_as_the_original_does(kind):
    agent = getattr(agentzoo, kind)(3, 2, seed=0, hidden=(8,), train_every=8, num_envs=1, epsilon=0.2)
    live(agent, 30)
    twins = [pickle.loads(pickle.dumps(agent)), copy.deepcopy(copy.deepcopy(agent))]
    expected = live(agent, 20, seed=1)
    assert agent.updates and all(live(twin, 20, seed=1) == expected for twin in twins)


def test_a_loaded_agent_pickles_and_learns_at_once():
    agent = pickle.loads(pickle.dumps(agentzoo.load_agent("dqn", "CartPole-v1")))
    assert agent.make_env().spec.id == "CartPole-v1" and live(agent, 10)[-1] > 0


class Watching(agentzoo.DQNAgent):
    seen = 0

    def observe(self, *step):
        Watching.seen += 1
        super().observe(*step)


class Contrary(agentzoo.DQNAgent):
    def remember(self, state, action, reward, *outcome, **more):
        super().remember(state, action, -reward, *outcome, **more)


@pytest.fixture
def subclasses(monkeypatch):
    for name in ("Watching", "Contrary"):
        monkeypatch.setitem(agent_entries(), name, Entry("tests", EntryPoint(name, f"{__name__}:{name}", AGENTS)))


def test_play_calls_a_subclasss_observe(subclasses):
    agentzoo.DQNAgent(4, 2).save("fresh.h5")
    assert agentzoo.act("CartPole-v1", "Watching", weights="fresh.h5", episodes=5).steps == Watching.seen


def test_training_calls_a_subclasss_remember(subclasses):
    run = agentzoo.train("test/Steady-v0", "Contrary", steps=400, hidden=(8,), env_args={"ending": "terminated"})
    assert load_network(run.weights)(np.ones((1, 1))).max() == pytest.approx(-1, abs=0.1)


def test_a_window_of_zeros_is_the_same_in_play_and_in_replay():
    frames, fresh = np.arange(1.0, 7).reshape(6, 1, 1), np.array([1, 0, 0, 0, 1, 0], bool)[:, None]
    history, replay = History(3, "zeros"), Replay(8, (1,), np.float32, history=3, history_fill="zeros")
    played = [history.push(frames[t], episode_start=fresh[t]).ravel().tolist() for t in range(5)]
    for t in range(5):
        replay.add(frames[t], 0, 0, frames[t + 1], False, fresh[t])
    assert played == [[0, 0, 1], [0, 1, 2], [1, 2, 3], [2, 3, 4], [0, 0, 5]]
    assert replay.gather(replay.in_order(), 1.0).inputs[..., 0].tolist() == played


FORKING = """
import multiprocessing, agentzoo

def train(seed):
    return agentzoo.train("CartPole-v1", "dqn", steps=200, seed=seed).updates

def by_hand(_):
    try:
        agent.act([0.0]), agent.replay(1)
    except agentzoo.ZooError as error:
        return str(error)

agent = agentzoo.DQNAgent(1, 2)
agent.remember([0.0], 0, 1.0, [0.0], True), agent.replay(1)
updates = train(0)
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert pool.map(train, [1]) == [updates] and "spawn" in pool.map(by_hand, [0])[0]
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_a_fork_after_training_trains_or_says_why_not():
    subprocess.run([sys.executable, "-c", FORKING], check=True, timeout=300)

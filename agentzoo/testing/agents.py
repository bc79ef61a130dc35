"""Checks of an agent class."""

import copy
import functools
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import Space, spaces
from gymnasium.utils.env_checker import data_equivalence

from agentzoo.agent import Agent
from agentzoo.testing.findings import Finding, Skip, attempt, require

Spaces = tuple[Space[Any], Space[Any]]
STEPS = 60
_VECTOR = spaces.Box(-1, 1, (4,))
PROBES: list[Spaces] = [
    (_VECTOR, spaces.Discrete(3)),
    (_VECTOR, spaces.Discrete(3, start=-1)),
    (spaces.Discrete(5), spaces.MultiDiscrete([2, 3])),
    (spaces.Dict(where=_VECTOR, what=spaces.Discrete(3)), spaces.MultiBinary(2)),
    (_VECTOR, spaces.Box(-2, 2, (2,))),
]


def check_agent(kind: type[Agent], name: str | None = None, own_spaces: Spaces | None = None) -> list[Finding]:
    """`own_spaces` are an observation and an action space to try first, for an agent made for one game."""
    fitting = [pair for pair in ([own_spaces] if own_spaces else []) + PROBES if kind.misfit(*pair) is None]
    checks = {
        "spaces": (_spaces, "return actions of self.action_space, or refuse such spaces in the class method `misfit`."),
        "masks": (_masks, "where `act` gets a mask, choose among np.flatnonzero(mask), plus action_space.start."),
        "seeding": (_seeding, "draw only from self.rng, and pass `seed` on to Agent.__init__."),
        "save and load": (_save_and_load, "`save` must write all that `act` uses to the very path given, for `load`."),
    }
    subject = f"agent {name or kind.__name__}"
    return [
        attempt(subject, check, remedy, functools.partial(run, kind, fitting))
        for check, (run, remedy) in checks.items()
    ]


def _make(kind: type[Agent], pair: Spaces, seed: int) -> Agent:
    example, action_space = copy.deepcopy(pair[1]), copy.deepcopy(pair[1])
    example.seed(0)
    action_space.seed(None)  # as an environment's is, whatever its seed
    agent = kind(copy.deepcopy(pair[0]), action_space, seed=seed, **kind.example_settings(example))
    agent.learning = False
    return agent


def _play(agent: Agent, masks: Any = (None,) * STEPS) -> list[Any]:
    """The agent's actions on a fixed series of observations, in which each step is an episode."""
    space = copy.deepcopy(agent.observation_space)
    space.seed(0)
    actions = []
    for step, mask in enumerate(masks):
        agent.reset()
        observation = space.sample()
        actions.append(agent.act(observation, mask))
        agent.observe(observation, actions[-1], float(step % 3), observation, True, False, None)
    return actions


def _first(fitting: list[Spaces]) -> Spaces:
    if not fitting:
        raise Skip("It fits none of the trial spaces: give it a preset, whose environment is then tried.")
    return fitting[0]


def _spaces(kind: type[Agent], fitting: list[Spaces]) -> None:
    _first(fitting)
    for pair in fitting:
        try:
            actions = _play(_make(kind, pair, 0))
        except Exception as error:
            raise RuntimeError(f"with observations of {pair[0]} and actions of {pair[1]}: {error!r}") from error
        for action in actions:
            require(pair[1].contains(action), f"It chose {action!r}, which is not in {pair[1]}.")


def _masks(kind: type[Agent], fitting: list[Spaces]) -> None:
    discrete = [(seen, done) for seen, done in fitting if isinstance(done, spaces.Discrete)]
    if not discrete:
        raise Skip("It takes no Discrete actions.")
    for seen, done in discrete:
        rng = np.random.default_rng(0)
        masks = (rng.random((STEPS, done.n)) < 0.3).astype(np.int8)
        masks[np.arange(STEPS), rng.integers(done.n, size=STEPS)] = 1
        for action, mask in zip(_play(_make(kind, (seen, done), 0), masks), masks, strict=True):
            require(action in done and mask[action - done.start], f"It chose {action} of {done} under the mask {mask}.")


def _seeding(kind: type[Agent], fitting: list[Spaces]) -> None:
    def actions() -> list[Any]:
        agent = _make(kind, _first(fitting), 7)
        agent.learning = kind.can_learn()
        return _play(agent)

    require(data_equivalence(tuple(actions()), tuple(actions()), exact=True), "The same seed gave different actions.")


def _save_and_load(kind: type[Agent], fitting: list[Spaces]) -> None:
    if kind.save is Agent.save and kind.load is Agent.load:
        require(not kind.can_learn(), "It learns, but defines no `save` and `load`, so training would be lost.")
        raise Skip("It has no weights.")
    first, second = (_make(kind, _first(fitting), seed) for seed in (1, 2))
    first.learning = kind.can_learn()
    _play(first)
    with tempfile.TemporaryDirectory() as folder:
        first.save(path := Path(folder, f"weights{kind.weights_suffix}"))
        require(path.is_file(), f"`save` did not write {path.name}: set `weights_suffix` to your format's.")
        second.load(path)
        played = []
        for agent in (first, second):
            agent.learning, agent.evaluating, agent.rng = False, True, np.random.default_rng(0)
            played.append(tuple(_play(agent)))
    require(
        data_equivalence(played[0], played[1]), "After `load`, another agent plays differently from the one that saved."
    )

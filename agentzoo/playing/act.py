"""`act`: play episodes and sum them up."""

import contextlib
import logging
import os
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from agentzoo import settings as settings_module
from agentzoo.agent import Agent, Origin
from agentzoo.errors import UsageError
from agentzoo.files import PathLike, atomic, claim_data_path, refuse_overwrite
from agentzoo.formats import statistics
from agentzoo.games.vectors import Episode
from agentzoo.playing.player import Player
from agentzoo.playing.result import Result
from agentzoo.playing.setup import Setup, build_agent, no_weights, own_train_command, prepare, require_weights
from agentzoo.registry.environments import Environment, resolve
from agentzoo.signals import uninterrupted, unwinding_on_termination
from agentzoo.viewing.live import recording, watch

log = logging.getLogger("agentzoo")


def act(
    env: PathLike,
    agent: str,
    *,
    weights: PathLike | None = None,
    episodes: int | None = None,
    max_steps: int | None = None,
    seed: int | None = None,
    learn: bool | None = None,
    stats: PathLike | bool | None = None,
    render: bool = False,
    picture: PathLike | None = None,
    video: PathLike | None = None,
    force: bool = False,
    env_args: Mapping[str, Any] | None = None,
    settings: Mapping[str, Any] | None = None,
    on_progress: Callable[[int, int, float], None] | None = None,
    **more_settings: Any,
) -> Result:
    """Play episodes, as `agentzoo act` does: by default one, with seed 0.

    `stats` is a file, or True for one under data/. `on_progress` gets the episodes done, their total, and
    the mean return so far. Other keywords are the agent's settings.
    """
    setup = prepare(agent, env, weights, {**(settings or {}), **more_settings}, env_args)
    recorded = setup.origin if setup.weights is None else Origin()
    episodes = _first_given("episodes", 1, episodes, recorded.episodes, 1)
    seed = _first_given("seed", 0, seed, recorded.seed, 0)
    max_steps = _first_given("max_steps", 1, max_steps, recorded.max_steps, None)
    if stats and stats is not True:
        statistics.refuse_overwrite(Path(stats), force)
    pictures = [None if path is None else Path(path) for path in (picture, video)]
    for path in filter(None, pictures):
        if render:
            raise UsageError("Give either --render, or --picture and --video.")
        if isinstance(stats, str | os.PathLike) and Path(stats).resolve() == path.resolve():
            raise UsageError(f"{path} cannot hold the statistics as well: give each a file of its own.")
        refuse_overwrite(path, force)
    player_agent = build_agent(setup, seed)
    player_agent.learning = _will_learn(setup, learn)
    if player_agent.learning:  # never on data that is kept for scoring; spelled out, so that results show it
        setup.environment = Environment(setup.environment.spec, setup.environment.for_role("training").all_args)
    label = f"{setup.environment.id}-{agent}"
    result = Result(env=setup.environment.id, agent=agent, weights=setup.weights and str(setup.weights))
    result.update(shipped=setup.shipped, env_args=dict(setup.environment.args), seed=seed, stats=None, learned=None)

    played: list[Episode] = []
    with unwinding_on_termination(), contextlib.ExitStack() as stack:
        writer = shown = None
        if stats:
            path = claim_data_path("stats", label, ".csv") if stats is True else Path(stats)
            origin = Origin(agent=agent, env=setup.environment.id, env_args=dict(setup.environment.args))
            origin.seed, origin.episodes, origin.max_steps = seed, episodes, max_steps
            if setup.environment.spec is not resolve(setup.env_name):  # the agent's settings chose the form
                origin.settings = settings_module.storable(player_agent.settings)
            writer = stack.enter_context(statistics.writing(path, player_agent.action_space, origin))
            result["stats"] = str(path)
        if render or any(pictures):
            shown = stack.enter_context(watch(setup.environment) if render else recording(setup.environment, *pictures))
        if player_agent.learning:
            stack.callback(_save_what_was_learned, player_agent, label, result)
        player = stack.enter_context(contextlib.closing(Player(setup.environment, max_steps, shown)))
        # Beside other work, BLAS's threads make play several times slower.
        stack.enter_context(threadpool_limits(1, "blas"))
        started, total = time.perf_counter(), 0.0
        for episode in player.play(player_agent, range(seed, seed + episodes), writer.write if writer else None):
            played.append(episode)
            total += episode.total
            if on_progress:
                on_progress(len(played), episodes, total / len(played))
        seconds = time.perf_counter() - started
        if writer:  # before a video or a picture replaces an old one
            writer.flush()

    cap = setup.environment.step_cap
    if max_steps is None and (capped := sum(episode.truncated and episode.length == cap for episode in played)):
        log.warning(
            "%s has no time limit: %d of %d episodes were cut at the cap of %s steps (--max-steps changes it).",
            *(setup.environment.id, capped, episodes, f"{cap:,}"),
        )
    result.update(_summary(played, seconds), report=player_agent.report())
    result["updates"] = player_agent.updates if player_agent.learning else None
    return result


def _first_given(name: str, least: int, *values: Any) -> Any:
    value = next((value for value in values if value is not None), None)
    if value is not None and not (isinstance(value, int | np.integer) and value >= least):
        raise UsageError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return None if value is None else int(value)


def _will_learn(setup: Setup, learn: bool | None) -> bool:
    learns_by_step = setup.kind.replay is not Agent.replay
    if learn and not learns_by_step:
        raise UsageError(f"{setup.agent_name} does not learn as it plays, so --learn does not apply.")
    if learn is None and setup.weights is None and learns_by_step:
        log.warning(
            "%s, so it starts untrained and learns as it plays. This is much faster: %s",
            *(no_weights(setup), own_train_command(setup)),
        )
        return True
    if not learn:
        require_weights(setup)
    return bool(learn)


def _save_what_was_learned(agent: Agent, label: str, result: Result) -> None:
    if not agent.updates:
        played = "Its weights are as they were" if result.weights else "That was the play of an untrained agent"
        log.warning("Play ended before the first update. %s, and nothing is saved.", played)
    elif type(agent).save is not Agent.save:
        agent.origin.score = agent.origin.command = None
        with uninterrupted():
            path = claim_data_path("learned", label, agent.weights_suffix)
            with atomic(path) as scratch:
                agent.save(scratch)
            result["learned"] = str(path)
            log.warning("Saved what it learned (%s updates) to %s.", f"{agent.updates:,}", path)


def _summary(played: list[Episode], seconds: float) -> dict[str, Any]:
    returns = [episode.total for episode in played]
    names = dict.fromkeys(name for episode in played for name in episode.metrics)
    return {
        "episodes": len(played),
        "steps": sum(episode.length for episode in played),
        "seconds": seconds,
        "returns": returns,
        "mean_return": float(np.mean(returns)),
        "std_return": float(np.std(returns)),
        "truncated": sum(episode.truncated for episode in played),
        "metrics": {
            name: float(np.mean([episode.metrics[name] for episode in played if name in episode.metrics]))
            for name in names
        },
    }

"""Checks of a registered environment."""

import contextlib
import copy
import functools
from typing import Any

import gymnasium
import numpy as np
from gymnasium.utils.env_checker import check_env, data_equivalence

from agentzoo.errors import ZooError
from agentzoo.games.vectors import MASK, NativeBatch, SerialBatch
from agentzoo.registry.agents import agent_class
from agentzoo.registry.environments import Environment, resolve
from agentzoo.testing.findings import Finding, Skip, attempt, require

STEPS = 200


def check_environment(env_id: str, **arguments: Any) -> list[Finding]:
    environment, subject = Environment(resolve(env_id), arguments), f"environment {env_id}"
    made = attempt(
        subject, "make", "give each argument a default that works.", functools.partial(require_makeable, environment)
    )
    if made.status != "ok":
        return [made]
    if environment.metadata.get("needs_hardware"):
        return [made, Finding(subject, "the rest", "skipped", "It needs hardware.")]
    checks = {
        "check_env": (_check_env, "follow Gymnasium's message: observations must lie in their declared space."),
        "masks": (
            _masks,
            "info['action_mask'] needs an entry for each action, and a legal one until the episode ends.",
        ),
        "seeding": (_seeding, "call super().reset(seed=seed), and draw only from self.np_random."),
    }
    if environment.has_native_batch:
        checks["batch"] = (_batch, "make both forms share their rules, or drop metadata['batch_matches_single'].")
    return [
        attempt(subject, check, remedy, functools.partial(run, environment)) for check, (run, remedy) in checks.items()
    ]


def require_makeable(environment: Environment) -> None:
    try:
        if missing := environment.missing_arguments:
            raise Skip(f"It needs {', '.join(missing)}: pass that to agentzoo.testing.check_environment.")
        environment.make().close()
    except ZooError as error:
        own_package = str(environment.spec.entry_point).replace(":", ".").partition(".")[0]
        cause = error.__cause__
        is_foreign = isinstance(cause, ModuleNotFoundError) and not str(cause.name).startswith(own_package)
        if is_foreign or isinstance(cause, gymnasium.error.DependencyNotInstalled):
            raise Skip(str(error)) from error
        raise


def _check_env(environment: Environment) -> None:
    with contextlib.closing(environment.make()) as env:
        check_env(env.unwrapped, skip_render_check=True)
    for mode in {"ansi", "rgb_array"} & set(environment.metadata.get("render_modes", ())):
        with contextlib.closing(environment.make(render_mode=mode)) as env:
            env.reset(seed=0)
            frame = env.render()
        require(isinstance(frame, str if mode == "ansi" else np.ndarray), f"In mode {mode}, render gave {frame!r}.")


def _rollout(batch: SerialBatch | NativeBatch, environment: Environment) -> tuple[Any, ...]:
    """All that one slot shows under random legal actions, over several episodes."""
    with contextlib.closing(environment.make()) as env:
        agent = agent_class("random")(env.observation_space, env.action_space, seed=0)
    slot, seen, ended = np.zeros(1, np.int64), [], True
    with contextlib.closing(batch):
        for step in range(STEPS):
            if ended:
                batch.reset(slot, [step])
            masks = batch.masks(slot)
            outcome = batch.step(slot, [agent.act(None, None if masks is None else masks[0])])
            ended = bool(outcome[1] or outcome[2])
            seen.append(copy.deepcopy((batch.observations(slot), *outcome, batch.metrics(0) if ended else {})))
    return tuple(seen)


def _masks(environment: Environment) -> None:
    with contextlib.closing(environment.make()) as env:
        if MASK not in env.reset(seed=0)[1]:
            raise Skip("It gives none.")
    _rollout(SerialBatch(environment, 1), environment)


def _seeding(environment: Environment) -> None:
    if environment.spec.nondeterministic:
        raise Skip("It is registered as nondeterministic.")
    first, second = (_rollout(SerialBatch(environment, 1), environment) for _ in range(2))
    require(data_equivalence(first, second, exact=True), "The same seeds and actions gave different episodes.")


def _batch(environment: Environment) -> None:
    single, batched = (_rollout(kind(environment, 1), environment) for kind in (SerialBatch, NativeBatch))
    require(data_equivalence(single, batched, exact=True), "Its batched form plays other episodes than its single one.")

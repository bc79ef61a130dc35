"""From names to an agent and its environment, with each source of settings in its order of precedence."""

import contextlib
import logging
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gymnasium.envs.registration import EnvSpec

from agentzoo import settings as settings_module
from agentzoo.agent import Agent, Origin
from agentzoo.errors import MismatchError, UsageError, WeightsError, unknown
from agentzoo.files import PathLike
from agentzoo.playing import env_arguments
from agentzoo.playing.trial import better_guess, other_readings
from agentzoo.registry import environments
from agentzoo.registry.agents import agent_class, fitting_agents
from agentzoo.registry.environments import Environment
from agentzoo.registry.presets import Preset, find_preset
from agentzoo.runs import RunSettings
from agentzoo.sharing import Arguments, differing

log = logging.getLogger("agentzoo")


@dataclass
class Setup:
    agent_name: str
    #: The environment as a command names it: its id, or the user's own `module:Id` or path.
    env_name: str
    environment: Environment
    settings: dict[str, Any]
    run_settings: dict[str, Any] = field(default_factory=dict)
    weights: Path | None = None
    shipped: bool = False
    #: What the weights or the recording say about themselves.
    origin: Origin = field(default_factory=Origin)
    #: The arguments that the shipped weights were not made for, if that is why there are none.
    unfit_args: dict[str, Any] = field(default_factory=dict)
    #: The settings that the user gave, as against the preset or the file.
    user_settings: set[str] = field(default_factory=set)

    @property
    def kind(self) -> type[Agent]:
        return agent_class(self.agent_name)


def prepare(
    agent: str,
    env: PathLike,
    weights: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    env_args: Mapping[str, Any] | None = None,
    use_shipped: bool = True,
    use_preset: bool = True,
) -> Setup:
    name = str(env) if isinstance(env, Path) else env
    spec, kind = environments.resolve(name), agent_class(agent)  # type: ignore[arg-type]
    preset, settings, env_args = find_preset(agent, spec), dict(settings or {}), dict(env_args or {})
    preset = preset if use_preset else Preset(agent, spec.id, adapt=preset.adapt)
    known = settings_module.fields(kind.Settings)
    run_names = settings_module.fields(RunSettings).keys() - known.keys() if kind.can_learn() else set()
    for key in settings.keys() - known.keys() - run_names:
        raise unknown(f"{agent} setting", key, [*known, *run_names], f"`agentzoo agents show {agent}` lists them.")

    shipped = weights is None and use_shipped and preset.weights is not None
    path = preset.weights if shipped else None if weights is None else Path(weights)
    origin = kind.read_origin(path, settings)
    unfit = env_arguments.not_made_for(preset, origin or Origin(), Arguments(spec), env_args) if shipped else {}
    if unfit:
        shipped, path, origin = False, None, None
    merged, args = kind.run_defaults | preset.settings, dict(preset.env_args)
    if origin is not None:
        # The file, not the preset, says what the network is and what it looks at.
        structure, private = (settings_module.names(kind.Settings, scope) for scope in ("structure", "user"))
        merged = {key: value for key, value in merged.items() if key not in structure}
        if origin.agent == agent:
            merged |= {key: value for key, value in origin.settings.items() if key in known and key not in private}
        dictated = {key: value for key, value in origin.settings.items() if key in structure}
        if path is None:
            spec = recorded_form(spec, origin, env_args)
        else:
            spec = preset.adapt(spec, env_args, merged | settings | dictated)
        if shipped:
            args = env_arguments.shipped_args(preset, origin, Arguments(spec))
        else:
            args = env_arguments.recorded_args(origin, spec, env_args, is_recording=path is None)
            env_arguments.note_another_game(origin, spec, env_args, is_recording=path is None)
    else:
        spec = preset.adapt(spec, args | env_args, merged | settings)
    merged |= settings
    return Setup(
        agent,
        str(name) if environments.runs_code(str(name)) else spec.id,
        Environment(spec, args | env_args, longest_episode=origin.longest_episode if origin else 0),
        {key: value for key, value in merged.items() if key not in run_names},
        {key: value for key, value in merged.items() if key in run_names},
        path,
        shipped,
        origin or Origin(),
        unfit,
        set(settings),
    )


def recorded_form(spec: EnvSpec, origin: Origin, env_args: Mapping[str, Any]) -> EnvSpec:
    """The environment as the agent of a recording had it."""
    return find_preset(origin.agent or "", spec).adapt(spec, env_args, origin.settings)


def as_flags(flag: str, values: Mapping[str, Any]) -> list[str]:
    spell = settings_module.as_text if flag == "--set" else str
    return [part for key, value in values.items() for part in (flag, f"{key}={spell(value)}")]


def train_command(setup: Setup, env_args: Mapping[str, Any], *more: str) -> str:
    start = ["agentzoo", "train", "--env", setup.env_name, "--agent", setup.agent_name]
    return shlex.join([*start, *as_flags("--env-arg", env_args), *more])


def own_train_command(setup: Setup) -> str:
    """The command that trains weights for this very game."""
    usual = find_preset(setup.agent_name, setup.environment.spec).env_args
    return train_command(setup, differing(setup.environment.args, usual))


def build_agent(setup: Setup, seed: int | None) -> Agent:
    """The agent, with its weights loaded."""
    with contextlib.closing(setup.environment.make()) as env:
        spaces = env.observation_space, env.action_space
    if reason := setup.kind.misfit(*spaces):
        fitting = ", ".join(fitting_agents(*spaces))
        raise UsageError(f"{setup.agent_name} {reason}. Agents that fit {setup.environment.id}: {fitting}.")

    def make(**changes: Any) -> Agent:
        agent = setup.kind(*spaces, seed=seed, **setup.settings | changes)
        agent.env_factory, agent.user_settings = setup.environment.make, set(setup.user_settings)
        if setup.weights is not None:
            agent.origin = Origin()  # unknown, unless the file says
            with _naming_the_argument(setup):
                agent.load(setup.weights)
            agent.learning = False
        return agent

    agent = make()
    if agent.second_guess and not setup.environment.spec.nondeterministic:
        with without_notes():
            rivals = [make(**changes) for changes in other_readings(agent)]
        agent = better_guess(setup.environment, agent, *rivals)
    if setup.weights is not None and agent.origin.updates == 0:
        log.warning("%s was saved before its first update: it is an untrained network.", setup.weights)
    agent.origin.agent, agent.origin.env = setup.agent_name, setup.environment.id
    agent.origin.env_args, agent.origin.withheld_args = dict(setup.environment.args), []
    return agent


@contextlib.contextmanager
def _naming_the_argument(setup: Setup) -> Iterator[None]:
    try:
        yield
    except MismatchError as error:
        changed = differing(setup.environment.args, setup.origin.env_args)
        changed = {key: value for key, value in changed.items() if key not in setup.origin.withheld_args}
        if not (changed and setup.origin.env == setup.environment.id):
            raise
        whose = "The shipped weights" if setup.shipped else f"The weights in {setup.weights}"
        flags = " ".join(as_flags("--env-arg", changed))
        cause = str(error).rpartition(": it ")[2].partition(".")[0]
        remedy = f"Train your own: {train_command(setup, changed)}"
        raise WeightsError(f"{whose} cannot play with {flags}: the network {cause}. {remedy}") from error


@contextlib.contextmanager
def without_notes() -> Iterator[None]:
    disabled, log.disabled = log.disabled, True
    try:
        yield
    finally:
        log.disabled = disabled


def no_weights(setup: Setup) -> str:
    """The start of a sentence that says so."""
    unfit = f" with {env_arguments.spelled(setup.unfit_args)} (the shipped ones were made for another game)"
    return f"{setup.agent_name} has no weights for {setup.environment.id}{unfit if setup.unfit_args else ''}"


def require_weights(setup: Setup) -> None:
    """An untrained network is never passed off as a trained one."""
    if setup.weights is None and (setup.kind.can_learn() or setup.unfit_args):
        remedy = f", or train them: {own_train_command(setup)}" if setup.kind.can_learn() else "."
        raise UsageError(f"{no_weights(setup)}. Give some with --weights{remedy}")


def load_agent(
    agent: str,
    env: PathLike,
    weights: PathLike | None = None,
    *,
    seed: int | None = None,
    env_args: Mapping[str, Any] | None = None,
    settings: Mapping[str, Any] | None = None,
    **more_settings: Any,
) -> Agent:
    """An agent ready to play `env`, with the given or shipped weights. `agent.make_env()` makes that environment."""
    setup = prepare(agent, env, weights, {**(settings or {}), **more_settings}, env_args)
    require_weights(setup)
    return build_agent(setup, seed)

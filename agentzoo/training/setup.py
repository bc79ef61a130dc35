"""What a new run trains, and with which settings: the user's, a preset's, a file's, or those that a probe suggests."""

import pickle
from pathlib import Path
from typing import Any

from agentzoo import settings as settings_module
from agentzoo import sharing
from agentzoo.agents.policy_agent import PolicyAgent
from agentzoo.errors import UsageError, WeightsError
from agentzoo.files import PathLike
from agentzoo.formats.config import read_config
from agentzoo.playing.setup import Setup, prepare
from agentzoo.registry import environments
from agentzoo.registry.agents import agent_class, agent_entries
from agentzoo.registry.presets import Preset, presets_for
from agentzoo.runs import RunSettings
from agentzoo.training.choice import choose_agent, choose_settings, has_recipe
from agentzoo.training.logs import require_tensorboard
from agentzoo.training.probe import Probe, probe


class NewRun:
    def __init__(
        self,
        agent: str | None,
        env: PathLike,
        weights: PathLike | None,
        settings: dict[str, Any],
        env_args: dict[str, Any],
        use_preset: bool,
    ):
        #: What was chosen for the user, and why.
        self.reasons: list[str] = []
        self._probe: Probe | None = None
        self._searches = weights is None and not settings.keys() & {"history", "recurrent", "network", "workers"}
        self._searches &= agent is None or has_recipe(agent_class(agent))
        spec = environments.resolve(str(env) if isinstance(env, Path) else env)  # type: ignore[arg-type]
        self._environment = environments.Environment(spec, env_args)
        presets = presets_for(spec) if use_preset else []
        agent = agent or self._choose_agent(weights, presets)
        self.setup, self.run_settings = check_setup(agent, env, weights, settings, env_args, use_preset)
        self._environment = self.setup.environment
        if any(preset.agent == agent and (preset.settings or preset.env_args) for preset in presets):
            self.reasons.append(f"the preset for {agent} on {spec.id} (--no-preset ignores it)")
        elif weights is None and issubclass(self.setup.kind, PolicyAgent):
            choice = choose_settings(self.setup.kind, self.probe, set(settings), self._may_use_workers())
            self.reasons += choice.reasons
            self.setup, self.run_settings = check_setup(
                agent, env, None, choice.settings | settings, env_args, use_preset
            )
            self.setup.user_settings = set(settings)

    @property
    def probe(self) -> Probe:
        if self._probe is None:
            environment = self._environment.for_role("training")
            self._probe = probe(environment, self._searches and not environment.spec.nondeterministic)
        return self._probe

    def _may_use_workers(self) -> bool:
        """Not with an argument that the user may hold on to, such as a list that the environment fills."""
        environment = self._environment
        is_plain = all(isinstance(value, str | int | float | None) for value in environment.args.values())
        has_actors = "actors" in settings_module.fields(self.setup.kind.Settings)
        if environment.has_native_batch or environment.spec.nondeterministic or has_actors or not is_plain:
            return False
        try:
            return bool(pickle.dumps(environment))
        except pickle.PicklingError, TypeError:
            return False

    def _choose_agent(self, weights: PathLike | None, presets: list[Preset]) -> str:
        learners = (one for one in presets if _learns(one.agent))
        if weights is not None:
            name, reason = _agent_of(weights), f"{weights} is its kind of file"
        elif preset := max(learners, key=lambda one: one.weights is not None, default=None):
            name, reason = preset.agent, "it has a preset for this environment"
        else:
            name, reason = choose_agent(self.probe)
        self.reasons.append(f"{name}, since {reason}")
        return name


def _learns(name: str) -> bool:
    """Agents that an extra brings are never chosen, so that installing one changes no command."""
    return name in agent_entries() and not agent_entries()[name].point.extras and agent_class(name).can_learn()


def _agent_of(weights: PathLike) -> str:
    """A stranger's Keras file is a Q-network."""
    try:
        origin = agent_class("dqn").read_origin(weights, {})
    except WeightsError as error:
        raise WeightsError(f"{error} If it is in another agent's format, name that agent with --agent.") from error
    return origin.agent if origin and origin.agent in agent_entries() else "dqn"


def with_config(
    config: PathLike | None, env: PathLike, settings: dict[str, Any], env_args: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The settings and arguments, over those of the file."""
    if config is None:
        return settings, env_args
    from_file, args_from_file = read_config(Path(config))
    merged = sharing.given_again(f"{config} leaves out", args_from_file, env_args)
    environments.Environment(environments.resolve(str(env)), args_from_file).require_code_from_user(
        env_args, Path(config)
    )
    return from_file | settings, merged


def check_setup(
    agent: str,
    env: PathLike,
    weights: PathLike | None,
    settings: dict[str, Any],
    env_args: dict[str, Any],
    use_preset: bool = True,
) -> tuple[Setup, RunSettings]:
    """What can be checked without making the environment."""
    setup = prepare(agent, env, weights, settings, env_args, use_shipped=False, use_preset=use_preset)
    if not setup.kind.can_learn():
        raise UsageError(f"{agent} does not learn. Run it with: agentzoo act --env {env} --agent {agent}")
    run_settings = settings_module.build(RunSettings, setup.run_settings)
    if run_settings.tensorboard:
        require_tensorboard()
    return setup, run_settings

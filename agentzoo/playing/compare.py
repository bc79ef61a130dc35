"""`compare`: several agents on the same episodes."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from agentzoo import settings as settings_module
from agentzoo.errors import UsageError, WeightsError, unknown
from agentzoo.files import PathLike, atomic, claim_data_path, refuse_overwrite
from agentzoo.playing.act import act
from agentzoo.playing.intervals import interval
from agentzoo.playing.result import Result
from agentzoo.playing.setup import Setup, build_agent, prepare, require_weights, without_notes
from agentzoo.registry.agents import agent_class, agent_entries, loadable_agents
from agentzoo.sharing import Arguments, same

PLOT_FORMATS = (".png", ".svg", ".pdf")


def compare(
    env: PathLike,
    players: Sequence[PathLike],
    *,
    episodes: int = 100,
    seed: int = 0,
    max_steps: int | None = None,
    plot: PathLike | bool = True,
    force: bool = False,
    env_args: Mapping[str, Any] | None = None,
    settings: Mapping[str, Any] | None = None,
    on_progress: Callable[[float, str], None] | None = None,
) -> Result:
    """Play each of `players` on the same seeds, as `agentzoo compare` does, and rank them.

    A player is an agent's name, a weights file, a run's folder, or AGENT=FILE. `plot` is a file, True for one
    under data/, or False. A setting goes to the agents that have it.
    """
    if isinstance(players, str) or not players:
        raise UsageError("Give a list of players: agents' names, weights files or runs' folders.")
    if not isinstance(plot, bool):
        if Path(plot).suffix.lower() not in PLOT_FORMATS:
            raise UsageError(f"The plot's name chooses its format: end it in {', '.join(PLOT_FORMATS)}.")
        refuse_overwrite(Path(plot), force)
    entries, settings = {str(player): _identify(str(player)) for player in players}, dict(settings or {})
    known = {name: settings_module.fields(agent_class(agent).Settings) for name, (agent, _) in entries.items()}
    for key in settings.keys() - {key for fields in known.values() for key in fields}:
        raise unknown("setting of these agents called", key, {key for fields in known.values() for key in fields})
    own = {name: {key: value for key, value in settings.items() if key in known[name]} for name in entries}

    def set_up(args: Mapping[str, Any] | None) -> dict[str, Setup]:
        return {name: prepare(agent, env, weights, own[name], args) for name, (agent, weights) in entries.items()}

    with without_notes():  # a mistake shows before any time is spent; the notes come as each one plays
        env_args = {**_common_game(set_up(env_args)), **(env_args or {})}
        for setup in set_up(env_args).values():
            require_weights(setup)
            build_agent(setup, seed)

    rows = []
    for number, (name, (agent, weights)) in enumerate(entries.items()):

        def progress(done: int, total: int, mean: float, number: int = number, name: str = name) -> None:
            if on_progress:
                on_progress((number + done / total) / len(entries), name)

        limits: dict[str, Any] = {"episodes": episodes, "seed": seed, "max_steps": max_steps, "learn": False}
        played = act(env, agent, weights=weights, env_args=env_args, settings=own[name], on_progress=progress, **limits)
        kept = ("agent", "weights", "env_args", "mean_return", "std_return", "metrics", "returns")
        rows.append(Result(name=name, interval=interval(played.returns), **{key: played[key] for key in kept}))
    rows.sort(key=lambda row: -row.mean_return)
    for row in rows:  # episode by episode, which takes out the luck that both shared
        gaps = np.subtract(row.returns, rows[0].returns)
        row.update(gap=float(gaps.mean()), gap_interval=interval(gaps))
    result = Result(env=played.env, env_args=env_args, episodes=episodes, seed=seed, players=rows, plot=None)
    if plot:
        from agentzoo.viewing.plots import draw_comparison

        path = claim_data_path("plots", played.env, ".png") if plot is True else Path(plot)
        with atomic(path) as scratch:
            draw_comparison(played.env, rows).savefig(scratch)
        result["plot"] = str(path)
    return result


def _common_game(setups: dict[str, Setup]) -> dict[str, Any]:
    """The arguments that some players' files or presets bring, and that all must therefore play under.

    Those that only choose a player's view of the game, or how it spells its actions, remain its own.
    """
    declared = {name: Arguments(setup.environment.spec) for name, setup in setups.items()}
    views = {key for one in declared.values() for key in one.metadata.get("view_args", ())}
    common = {}
    for key in dict.fromkeys(key for setup in setups.values() for key in setup.environment.args if key not in views):
        wanted = {
            name: setup.environment.args.get(key, declared[name].defaults.get(key))
            for name, setup in setups.items()
            # Shipped weights have their say later: under arguments that they were not made for, there are none.
            if key in setup.environment.args or (setup.origin.env == setup.environment.id and not setup.shipped)
        }
        common[key] = next(iter(wanted.values()))
        if not all(same(value, common[key]) for value in wanted.values()):
            games = "; ".join(f"{name} for {key}={value}" for name, value in wanted.items())
            raise UsageError(
                f"These players were made for different games: {games}. Choose one with --env-arg {key}=..."
            )
    return common


def _identify(player: str) -> tuple[str, Path | None]:
    """The agent and its weights."""
    if player in agent_entries():
        return player, None
    named, _, file = player.partition("=")
    agent, path = (named, Path(file)) if file and named in agent_entries() else (None, Path(player))
    if not path.exists():
        raise unknown("agent or file", str(path), agent_entries(), "`agentzoo agents list` shows the agents.")
    if path.is_dir():
        path = find_model(path)
    return agent or maker_of(path), path


def find_model(folder: Path) -> Path:
    """A run's best model, or its latest if it has not been scored."""
    models = [file for name in ("best", "last") for file in sorted(folder.glob(f"{name}.*")) if file.suffix != ".json"]
    if not models:
        raise UsageError(f"{folder} holds no model: there is no best.h5 or last.h5 in it.")
    return models[0]


def maker_of(path: Path) -> str:
    """The agent that a file says it is for; `dqn` for a stranger's Keras file."""
    try:
        origin = agent_class("dqn").read_origin(path, {})
        return origin.agent if origin and origin.agent in agent_entries() else "dqn"
    except WeightsError as error:
        for kind in loadable_agents().values():
            if kind.weights_suffix == path.suffix != ".h5" and (origin := kind.read_origin(path, {})) and origin.agent:
                return origin.agent
        raise WeightsError(f"{error} If it is for another agent, name that: AGENT={path}") from error

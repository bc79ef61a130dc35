"""Which game is played: the environment's arguments, from a preset, a file and the user."""

import logging
import shlex
from collections.abc import Mapping
from typing import Any

from gymnasium.envs.registration import EnvSpec

from agentzoo.agent import Origin
from agentzoo.errors import UsageError
from agentzoo.registry.presets import Preset
from agentzoo.sharing import Arguments, ask_again, differing, plain

log = logging.getLogger("agentzoo")

#: Gymnasium's own, which change no rule of any game.
NEUTRAL = {"render_mode", "max_episode_steps"}


def spelled(args: Mapping[str, Any]) -> str:
    return shlex.join(f"{name}={value}" for name, value in args.items())


def shipped_args(preset: Preset, origin: Origin, declared: Arguments) -> dict[str, Any]:
    """The game that shipped weights play unless told otherwise. A mix of games that they were trained on is not it."""
    recorded = {name: value for name, value in origin.env_args.items() if name not in preset.good_for}
    return preset.env_args | {name: value for name, value in recorded.items() if name in _listed(declared)}


def not_made_for(preset: Preset, origin: Origin, declared: Arguments, given: Mapping[str, Any]) -> dict[str, Any]:
    """The given arguments that make another game than the shipped weights'."""
    usual = declared.defaults | shipped_args(preset, origin, declared)
    changed = differing(differing(given, usual), origin.env_args)
    return {name: value for name, value in changed.items() if name not in NEUTRAL and not preset.covers(name, value)}


def recorded_args(origin: Origin, spec: EnvSpec, given: Mapping[str, Any], is_recording: bool) -> dict[str, Any]:
    """The arguments that a file sets. It is refused until the user has given the rest."""
    declared = Arguments(spec)
    if origin.env != spec.id:
        if origin.env and is_recording:
            raise UsageError(f"That file was recorded on {origin.env!r}, not {spec.id}.")
        if origin.env:
            log.warning("These weights were trained on %r, not %s.", origin.env, spec.id)
        shared = _listed(declared) - spec.kwargs.keys()  # an id's own arguments are what makes it that game
        return {name: value for name, value in origin.env_args.items() if name in shared}
    # Weights are scored in another role than they were trained in, such as on another split of the data.
    by_role = set() if is_recording else {name for role in declared.role_args.values() for name in role}
    taken = {name: value for name, value in origin.env_args.items() if _may_set(spec, declared, name, value)}
    taken = {name: value for name, value in taken.items() if name not in by_role}
    needed = dict.fromkeys([*differing(origin.env_args, declared.defaults), *origin.withheld_args])
    ask_again(
        "That file was recorded with" if is_recording else "These weights were trained with",
        [name for name in needed if name not in {*taken, *given, *by_role, "render_mode"}],
        declared.kept(origin.env_args),
    )
    return taken


def note_another_game(origin: Origin, spec: EnvSpec, given: Mapping[str, Any], is_recording: bool) -> None:
    """A user may try their own file in any game, knowingly."""
    if origin.env != spec.id:
        return
    declared = Arguments(spec)
    then, by_role = declared.defaults | origin.env_args, declared.role_args.get("playing", {})
    now = {name: value for name, value in by_role.items() if name in origin.env_args} | dict(given)
    skipped = {*NEUTRAL, *origin.withheld_args, *(by_role.keys() - origin.env_args.keys())}
    if changed := {name: value for name, value in differing(now, then).items() if name not in skipped}:
        before = declared.kept({name: then[name] for name in changed if name in then})
        log.warning(
            "%s another game than this one, which has %s%s.",
            "That file was recorded in" if is_recording else "These weights were trained for",
            spelled(declared.masked(changed) or changed),
            f" in place of {spelled(before)}" if before else "",
        )


def _listed(declared: Arguments) -> set[str]:
    return set(declared.metadata.get("harmless_args", ()))


def _may_set(spec: EnvSpec, declared: Arguments, name: str, value: Any) -> bool:
    """With no list of harmless arguments: single numbers and flags, unless the game reaches into the real world.

    A file cannot tell a tuple from a list, which a game may.
    """
    if not declared.is_harmless(name, value):
        return False
    if name == "max_episode_steps" or declared.is_declared_harmless(name, value):
        return True
    is_open = not ("harmless_args" in declared.metadata or declared.metadata.get("needs_hardware"))
    return is_open and not spec.nondeterministic and not isinstance(plain(value), list)

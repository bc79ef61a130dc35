"""What a file made for sharing may say about how it was made.

An environment's argument may be a password, an address or a path with someone's name in it. Such a file keeps the
plainly harmless ones, and only the names of the others, so that they can be asked for again.
"""

import ast
import contextlib
import inspect
import math
import os
import re
import shlex
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec, load_env_creator

from agentzoo.errors import UsageError

#: Stands for a value that is left out.
WITHHELD = "..."
_SECRET_PARTS = "passw|passphrase|passcode|secret|token|credential|apikey"
_SECRET_WORDS = {"pass", "pw", "pwd", "key", "pin", "auth", "otp", "cookie", "session", "login", "account"}
_ADDRESS_WORDS = {"host", "port", "ip", "address", "user", "uid", "phone"}


class Arguments:
    """What an environment declares about its arguments. With no spec, nothing is declared."""

    def __init__(self, spec: EnvSpec | None):
        self.metadata: dict[str, Any] = {}
        #: The value that each has unless it is given.
        self.defaults: dict[str, Any] = {}
        if spec is None or spec.entry_point is None:
            return
        with contextlib.suppress(Exception):  # making the environment reports that; until then nothing is declared
            creator: Any = load_env_creator(spec.entry_point) if isinstance(spec.entry_point, str) else spec.entry_point
            self.metadata = dict(creator.metadata) if isinstance(getattr(creator, "metadata", None), dict) else {}
            parameters = inspect.signature(creator).parameters.values()
            self.defaults = {one.name: one.default for one in parameters if one.default is not one.empty}
        self.defaults |= {**spec.kwargs, "max_episode_steps": spec.max_episode_steps}

    @classmethod
    def of(cls, env_id: str | None) -> Arguments:
        """For an id read from a file, which is looked up and never imported."""
        return cls(gymnasium.registry.get(env_id or ""))

    @property
    def role_args(self) -> Mapping[str, Mapping[str, Any]]:
        return dict(self.metadata.get("role_args", {}))

    def is_declared_harmless(self, name: str, value: Any) -> bool:
        choices = self.metadata.get("harmless_values", {}).get(name, ())
        return name in self.metadata.get("harmless_args", ()) or any(same(value, choice) for choice in choices)

    def is_harmless(self, name: str, value: Any) -> bool:
        if name in self.metadata.get("code_args", ()):
            return False
        if self.is_declared_harmless(name, value):
            return not (isinstance(value, str) and "://" in value)
        is_private = _says_secret(name) or _words(name) & _ADDRESS_WORDS
        return isinstance(value, bool | None) or (_is_numeric(plain(value)) and not is_private)

    def kept(self, args: Mapping[str, Any]) -> dict[str, Any]:
        return {name: plain(value) for name, value in args.items() if self.is_harmless(name, value)}

    def withheld(self, args: Mapping[str, Any]) -> list[str]:
        """The names to ask for again: not those that leave the game as it is."""
        changed = differing(args, self.defaults).keys() - {"render_mode"}
        return [name for name, value in args.items() if name in changed and not self.is_harmless(name, value)]

    def masked(self, args: Mapping[str, Any]) -> dict[str, Any]:
        return self.kept(args) | dict.fromkeys(self.withheld(args), WITHHELD)

    def without_secrets(self, args: Mapping[str, Any]) -> dict[str, Any]:
        """For a run's own text files, which keep paths and free text so that it can be repeated."""
        secret = {name for name in args.keys() - self.kept(args).keys() if looks_secret(name, args[name])}
        return {name: WITHHELD if name in secret else value for name, value in args.items()}

    def description(self, described: Mapping[str, Any]) -> dict[str, Any]:
        """An `Origin` as plain values, whichever release wrote it, made fit for sharing."""
        args, command = described.get("env_args", {}), described.get("command")
        settings = described.get("settings", {})
        changes = {
            "settings": {name: value for name, value in settings.items() if shown(name, value) != WITHHELD},
            "env_args": self.kept(args),
            "withheld_args": sorted({*described.get("withheld_args", ()), *self.withheld(args)}),
            "command": command and self.command(command),
        }
        return {key: value for key, value in {**described, **changes}.items() if value or key not in changes}

    def command(self, command: str) -> str | None:
        try:
            parts = shlex.split(command)
        except ValueError:
            return None
        for place, (flag, part) in enumerate(zip(parts, parts[1:], strict=False), 1):
            name, _, text = part.partition("=")
            if flag == "--env-arg" and not self.is_harmless(name, _literal(text)):
                parts[place] = f"{name}={WITHHELD}"
            elif flag == "--set":
                parts[place] = f"{name}={shown(name, text)}"
            elif flag in ("--env", "--weights"):
                parts[place] = shown(flag, part)
        return shlex.join(parts)

    def redacted(self, message: str, args: Mapping[str, Any]) -> str:
        """An error's message, in which the environment may have quoted its arguments or a part of one."""
        texts = [text for name in self.withheld(args) for text in _texts(plain(args[name]))]
        parts = [part for text in texts if looks_secret("", text) for part in re.findall(r"[:=]([^:=/@&;\s]+)", text)]
        for text in sorted({*texts, *(repr(text)[1:-1] for text in texts), *parts} - {""}, key=len, reverse=True):
            message = re.sub(rf"(?<!\w){re.escape(text)}(?!\w)", WITHHELD, message)
        return message.replace(f"{Path.home()}{os.sep}", f"~{os.sep}")


def plain(value: Any) -> Any:
    """As it comes back from a file: with lists for tuples and arrays, and text for paths."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def same(one: Any, other: Any) -> bool:
    return (plain(one) == plain(other)) is True


def differing(args: Mapping[str, Any], others: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in args.items() if not (name in others and same(value, others[name]))}


def looks_secret(name: str, value: Any) -> bool:
    """An address, or anything under a name that says so, also within text such as `user=me password=...`."""
    if isinstance(value, dict):
        return _says_secret(name) or any(looks_secret(str(key), item) for key, item in value.items())
    if isinstance(value, list | tuple):
        return any(looks_secret(name, item) for item in value)
    if isinstance(value, str) and ("://" in value or "@" in value):
        return True
    inner = re.findall(r"([\w-]+)\s*[=:]", value) if isinstance(value, str) else []
    return not isinstance(value, bool | None) and any(map(_says_secret, [name, *inner]))


def shown(name: str, value: Any) -> Any:
    """A setting or a file's name, without a secret or the folders that lead to it."""
    if not isinstance(value, str | Path) or _is_numeric(_literal(str(value))):
        return value
    if looks_secret(name, str(value)):
        return WITHHELD
    return Path(value).name if Path(value).is_absolute() else value


def ask_again(what: str, names: Iterable[str], known: Mapping[str, Any] | None = None) -> None:
    """Refuse to go on without those arguments. `known` has the values that may be shown."""
    flags = [part for name in names for part in ("--env-arg", f"{name}={(known or {}).get(name, WITHHELD)}")]
    if flags:
        raise UsageError(f"{what} arguments that only you can give: add {shlex.join(flags)}")


def given_again(what: str, stored: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """A file's arguments under the user's, who must give each one that it withholds."""
    ask_again(what, [name for name, value in stored.items() if same(value, WITHHELD) and name not in given])
    return {**stored, **given}


def _words(name: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)}


def _says_secret(name: str) -> bool:
    return bool(re.search(_SECRET_PARTS, name.lower()) or _words(name) & _SECRET_WORDS)


def _is_numeric(value: Any) -> bool:
    """JSON has no infinity, so that would come back as another value."""
    if isinstance(value, list | tuple):
        return all(map(_is_numeric, value))
    return isinstance(value, int | None) or (isinstance(value, float) and math.isfinite(value))


def _literal(text: str) -> Any:
    with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return ast.literal_eval(text)
    return text


def _texts(value: Any) -> list[str]:
    if isinstance(value, dict | list):
        return [text for item in (value.values() if isinstance(value, dict) else value) for text in _texts(item)]
    return [str(value)]

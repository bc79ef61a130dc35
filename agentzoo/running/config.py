"""Settings in a TOML file: the agent's and the run's at the top, the environment's under [env_args]."""

import json
import tomllib
from pathlib import Path
from typing import Any

from agentzoo.errors import UsageError
from agentzoo.files import write_text
from agentzoo.text import read_text

MAX_BYTES = 1 << 20


def read_config(path: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """The settings, and the environment's arguments."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UsageError(f"{path} is over the limit of {MAX_BYTES:,} bytes.")
        values = tomllib.loads(read_text(path))
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError(f"{path} is not valid TOML: {error}.") from error
    env_args, nested = values.pop("env_args", {}), values.pop("settings", {})
    if not (isinstance(env_args, dict) and isinstance(nested, dict)):
        raise UsageError(f"In {path}, env_args and settings must be tables.")
    return values | nested, env_args


def write_config(path: Path, heading: str, settings: dict[str, Any], env_args: dict[str, Any]) -> None:
    """TOML has no null: a setting takes the text "none" for it."""
    lines = [f"# {line}" for line in heading.splitlines()]
    lines += [f"{name} = {_toml(value)}" for name, value in settings.items()]
    lines += ["", "[env_args]"] if env_args else []
    lines += [f"{_toml(name)} = {_toml(value)}" for name, value in env_args.items() if value is not None]
    write_text(path, "\n".join(lines) + "\n")


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml(str(key))} = {_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_toml, value)) + "]"
    if isinstance(value, float):
        return repr(float(value))
    return json.dumps("none" if value is None else value, ensure_ascii=False, default=str)

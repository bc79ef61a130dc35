"""Settings in a TOML file: the agent's and the run's at the top, the environment's under [env_args]."""

import tomllib
from pathlib import Path
from typing import Any

import tomli_w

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
    given = {name: value for name, value in env_args.items() if value is not None}
    document = _without_nulls(settings | ({"env_args": given} if given else {}))
    write_text(path, "".join(f"# {line}\n" for line in heading.splitlines()) + tomli_w.dumps(document))


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _without_nulls(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_without_nulls, value))
    return "none" if value is None else value if isinstance(value, bool | int | float) else str(value)

"""Options and output that several commands share."""

import ast
import contextlib
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import click
import msgspec

from agentzoo.cli import completion
from agentzoo.columns import column_names
from agentzoo.viewing.terminal import figure, print_table

DEBUG = "agentzoo.debug"


def _pairs(ctx: click.Context, parameter: click.Parameter, given: Sequence[str]) -> dict[str, str]:
    for pair in given:
        if not pair.partition("=")[0] or "=" not in pair:
            raise click.BadParameter(f"{pair!r} is not KEY=VALUE.")
    return {key.strip().replace("-", "_"): value for key, _, value in (pair.partition("=") for pair in given)}


def _typed_pairs(ctx: click.Context, parameter: click.Parameter, given: Sequence[str]) -> dict[str, Any]:
    return {key: _literal(text) for key, text in _pairs(ctx, parameter, given).items()}


def _literal(text: str) -> Any:
    """Environments declare no types: whatever reads as a number, flag or list is one, and the rest is text."""
    words = {"true": True, "false": False, "none": None, "null": None}
    try:
        return words[text.lower()] if text.lower() in words else ast.literal_eval(text)
    except ValueError, SyntaxError, TypeError, RecursionError, MemoryError:
        return text


def _note_debug(ctx: click.Context, parameter: click.Parameter, given: bool) -> None:
    ctx.meta[DEBUG] = given or ctx.meta.get(DEBUG, False)


def pairs_option(flag: str, metavar: str, help: str, *name: str) -> Any:
    shown: dict[str, Any] = {"metavar": metavar, "help": help, "shell_complete": completion.settings}
    return click.option(flag, *name, multiple=True, callback=_pairs, **shown)


def env_option(required: bool = False, help: str = "An id, module:Id, or a file that `envs gen` wrote.") -> Any:
    return click.option("--env", required=required, metavar="ID", help=help, shell_complete=completion.environments)


def agent_option(help: str, required: bool = False) -> Any:
    return click.option("--agent", required=required, metavar="NAME", help=help, shell_complete=completion.agents)


debug_option = click.option(
    "--debug", is_flag=True, expose_value=False, callback=_note_debug, help="Show the traceback of an error."
)
force_option = click.option("--force", is_flag=True, help="Overwrite what is already there.")
settings_option = pairs_option("--set", "KEY=VALUE", "An agent's setting; repeats.", "settings")
env_args_option = click.option(
    "--env-arg",
    "env_args",
    multiple=True,
    metavar="KEY=VALUE",
    callback=_typed_pairs,
    help="An environment's argument; repeats.",
)


def output_options(command: Callable[..., None]) -> Any:
    return click.option("--json", "as_json", is_flag=True, help="Print one JSON value.")(debug_option(command))


@contextlib.contextmanager
def keeping_stdout_clear() -> Iterator[None]:
    """Whatever an environment or agent prints goes to standard error, so that results stand alone."""
    with contextlib.redirect_stdout(sys.stderr):
        yield


def print_json(value: Any) -> None:
    """NaN and infinities come out as null, since JSON has neither. It is ASCII, which any reader decodes rightly."""
    encoded = msgspec.json.encode(value, enc_hook=lambda item: item.tolist() if hasattr(item, "tolist") else str(item))
    click.echo(encoded if encoded.isascii() else json.dumps(json.loads(encoded), separators=(",", ":")))


def print_list(rows: list[dict[str, Any]], columns: Sequence[str], as_json: bool, bare_when_piped: bool = True) -> None:
    if as_json:
        print_json(rows)
    elif bare_when_piped and not sys.stdout.isatty():
        print_table((), [[row[columns[0]]] for row in rows])
    else:
        print_table(columns, [[_cell(row[column]) for column in columns] for row in rows])


def print_summary(
    figures: dict[str, Any], files: dict[str, Any], report: dict[str, Any], metrics: dict[str, float] | None = None
) -> None:
    """Our rows, and between them the environment's and the agent's, which never take the place of one."""
    rows = dict(figures)
    for name, label in column_names(metrics or {}, rows | files).items():
        rows[label] = figure((metrics or {})[name])
    spaced = {name.replace("_", " "): value for name, value in report.items()}
    for name, label in column_names(spaced, rows | files, "agent's ").items():
        rows[label] = _cell(spaced[name])
    print_table((), [row for row in (rows | files).items() if row[1]])


def _cell(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(_cell(item) or "none" for item in value)
    return "" if value is None else figure(value) if isinstance(value, float) else str(value)


def span(ends: tuple[float, float] | None) -> str:
    return "" if ends is None else f"{figure(ends[0])} to {figure(ends[1])}"

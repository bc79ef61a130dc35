"""The command line. Each command parses, calls the library and prints; heavy imports wait until it runs."""

import atexit
import gc
import logging
import os
import sys
import traceback
from typing import Any

import click

from agentzoo.cli import act, agents, compare, envs, play, plugins, report, sweep, train, weights
from agentzoo.cli.options import DEBUG, debug_option
from agentzoo.errors import ZooError, describe
from agentzoo.registry.plugins import blamed_for
from agentzoo.signals import Terminated, unwinding_on_termination
from agentzoo.viewing.characters import spell_out_missing_characters
from agentzoo.viewing.terminal import printable

INTERRUPTED = 130


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looks standard error up each time, because a progress bar puts its own in place.
        print(printable(record.getMessage()), file=sys.stderr)


class _Zoo(click.Group):
    def main(self, *arguments: Any, **keywords: Any) -> Any:
        spell_out_missing_characters()
        with unwinding_on_termination():
            return super().main(*arguments, **keywords)

    def invoke(self, ctx: click.Context) -> Any:
        log, notes = logging.getLogger("agentzoo"), _Notes()
        log.addHandler(notes)
        propagate, log.propagate = log.propagate, False
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            ctx.exit(INTERRUPTED)
        except click.ClickException, click.exceptions.Exit, click.Abort, BrokenPipeError, Terminated:
            raise
        except (Exception, SystemExit) as error:
            if isinstance(error, SystemExit) and not blamed_for(error):
                raise
            if ctx.meta.get(DEBUG):
                traceback.print_exc()
            click.echo(f"Error: {printable(_explain(error))}", err=True)
            ctx.exit(error.exit_code if isinstance(error, ZooError) else 1)
        finally:
            log.removeHandler(notes)
            log.propagate = propagate


def _explain(error: BaseException) -> str:
    if isinstance(error, ZooError):
        return str(error)
    culprit = f"Plugin {source} failed. " if (source := blamed_for(error)) else ""
    if isinstance(error, OSError) and error.filename:
        return f"{culprit}{error.filename}: {error.strerror}."
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{culprit}{describe(error)} (at {place.filename}:{place.lineno}; --debug shows the traceback)"


@click.group(cls=_Zoo, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="agentzoo")
@debug_option
def main() -> None:
    """A zoo of Keras reinforcement-learning agents on one Gymnasium registry.

    \b
    agentzoo envs list
    agentzoo act --env snake-v0 --agent dqn --render
    agentzoo train --env CartPole-v1 --agent dqn --target 475
    """
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    atexit.register(gc.freeze)  # spares the exit a walk through TensorFlow's and Numba's objects


for _module in (act, train, play, compare, report, sweep, envs, agents, plugins, weights):
    main.add_command(getattr(_module, _module.__name__.rpartition(".")[2]))

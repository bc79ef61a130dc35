from typing import Any

import click

from agentzoo.cli import options


@click.command()
@options.env_option(required=True)
@options.agent_option(help="In a game for two, the agent to face.  [default: the game's own]")
@click.option(
    "--weights", type=click.Path(), metavar="FILE", help="That agent's model file.  [default: the shipped one]"
)
@click.option("--seed", type=click.IntRange(0), metavar="S", help="[default: a new one each time]")
@click.option(
    "--fps", type=click.FloatRange(0.1, 1000), metavar="N", help="Steps a second, in a game against the clock."
)
@options.settings_option
@options.env_args_option
@options.debug_option
def play(**arguments: Any) -> None:
    """Play yourself: boards in the terminal, the rest in a window."""
    from agentzoo.playing.human import play

    play(**arguments)

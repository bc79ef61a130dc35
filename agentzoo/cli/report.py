from typing import Any

import click

import agentzoo
from agentzoo.cli import options
from agentzoo.viewing.terminal import printable


@click.command()
@click.argument("sources", metavar="RUN_OR_STATS...", nargs=-1, required=True, type=click.Path())
@click.option("--out", type=click.Path(), metavar="FILE", help="The page.  [default: a new one under data/reports]")
@click.option("--episodes", type=click.IntRange(0), metavar="N", help="For a run's best model.  [default: up to 100]")
@click.option("--video/--no-video", default=True, help="Include replays.  [default: yes]")
@options.env_option(help="The file or module:Id of an environment that is not installed, for its replay.")
@options.env_args_option
@options.force_option
@options.output_options
def report(as_json: bool, **arguments: Any) -> None:
    """Write one HTML page about runs, sweeps and statistics files."""
    with options.keeping_stdout_clear():
        result = agentzoo.report(**arguments)
    for note in result.notes:
        click.echo(printable(note), err=True)
    if as_json:
        options.print_json(result)
    else:
        click.echo(f"Wrote {result.path}.")

import collections
import shlex
import sys
from typing import Any

import click

import agentzoo
from agentzoo.cli import options
from agentzoo.settings import as_text
from agentzoo.viewing.terminal import figure, print_table, printable, progress_bar


@click.command()
@options.env_option()
@options.agent_option(help="An agent that learns.")
@options.pairs_option("--grid", "KEY=A,B", "Try each value; repeats. Slashes part lists: hidden=64,64/128.")
@options.pairs_option("--search", "KEY=LOW:HIGH", "Draw at random; repeats. Also log:LOW:HIGH, or A,B.")
@click.option("--samples", type=click.IntRange(1), metavar="N", help="Draws of the search.  [default: 10]")
@click.option("--seeds", type=click.IntRange(1), metavar="N", help="Runs of each candidate.  [default: 3]")
@click.option("--seed", type=click.IntRange(0), metavar="S", help="The first of those seeds.  [default: 0]")
@click.option("--steps", type=click.IntRange(1), metavar="N", help="Each run's steps.")
@click.option("--time", metavar="90s|5m|2h", help="Each run's time.")
@click.option("--early-stop/--no-early-stop", default=None, help="Stop runs that trail the median.  [default: yes]")
@click.option("--config", type=click.Path(), metavar="FILE", help="Take the other settings from a TOML file.")
@click.option("--out", type=click.Path(), metavar="DIR", help="The sweep's folder.  [default: under data/sweeps]")
@click.option("--resume", type=click.Path(), metavar="DIR", help="Carry on the sweep in this folder.")
@click.option("--address", metavar="HOST:PORT", help="Join this Ray cluster.  [default: a private local one]")
@click.option("--threads", type=click.IntRange(1), default=1, show_default=True, metavar="N", help="For each run.")
@options.settings_option
@options.env_args_option
@options.output_options
def sweep(as_json: bool, **arguments: Any) -> None:
    """Train with several seeds and settings side by side, and keep the best settings."""

    def report(done: int, total: int) -> None:
        show(done / total, status := f"{done:,} of {total:,} runs are over")
        if not sys.stderr.isatty():
            click.echo(status, err=True)

    with options.keeping_stdout_clear(), progress_bar("Sweeping") as show:
        result = agentzoo.sweep(on_progress=report, **arguments)
    if as_json:
        options.print_json(result)
        return
    rows = [
        [
            *(as_text(value) for value in row.settings.values()),
            *(figure(row.score), options.span(row.interval)),
            ", ".join(f"{count} {status}" for status, count in collections.Counter(row.statuses).items()),
        ]
        for row in result.candidates
    ]
    print_table((*result.candidates[0].settings, "score", "95% interval", "runs"), rows)
    for error in dict.fromkeys(row.error for row in result.candidates if row.error):
        click.echo(printable(f"A run failed: {error}"), err=True)
    train = ["agentzoo", "train", "--env", result.env, "--agent", result.agent, "--config", result.config]
    click.echo(f"\nTrain the winner: {shlex.join(train)}")
    click.echo(f"See the curves:   {shlex.join(['agentzoo', 'report', result.sweep_dir])}")

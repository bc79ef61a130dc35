from typing import Any

import click

import agentzoo
from agentzoo.cli import completion, options
from agentzoo.viewing.terminal import figure, print_table, progress_bar

MOST_METRICS = 3


@click.command()
@options.env_option(required=True)
@click.argument("players", metavar="AGENT_OR_WEIGHTS...", nargs=-1, required=True, shell_complete=completion.agents)
@click.option("--episodes", type=click.IntRange(1), default=100, show_default=True, metavar="N", help="For each.")
@click.option("--max-steps", type=click.IntRange(1), metavar="N", help="Cut each episode after N steps.")
@click.option("--seed", type=click.IntRange(0), default=0, metavar="S", help="Episode i gets seed S + i.  [default: 0]")
@click.option("--plot", type=click.Path(), metavar="FILE", help="A .png, .svg or .pdf.  [default: under data/plots]")
@options.settings_option
@options.env_args_option
@options.force_option
@options.output_options
def compare(as_json: bool, plot: str | None, **arguments: Any) -> None:
    """Rank agents, weights files or runs' folders on the same episodes."""
    with options.keeping_stdout_clear(), progress_bar("Playing") as show:
        result = agentzoo.compare(plot=plot or True, on_progress=show, **arguments)
    if as_json:
        options.print_json(result)
        return
    metrics = list(result.players[0].metrics)[:MOST_METRICS]
    rows = [
        [
            *(player.name, figure(player.mean_return), options.span(player.interval)),
            *([figure(player.gap), options.span(player.gap_interval)] if rank else ["", ""]),
            *(figure(player.metrics.get(name)) for name in metrics),
        ]
        for rank, player in enumerate(result.players)
    ]
    print_table(("player", "return", "95% interval", "gap to best", "95% interval", *metrics), rows)
    game = " ".join([result.env, *(f"{key}={value}" for key, value in result.env_args.items())])
    click.echo(f"\n{result.episodes:,} episodes of {game} each, from seed {result.seed}. Plot: {result.plot}")

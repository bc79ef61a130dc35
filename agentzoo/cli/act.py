from pathlib import Path
from typing import Any

import click

import agentzoo
from agentzoo.cli import options
from agentzoo.viewing.terminal import figure, progress_bar

DEFAULT_PLACE = "\0"


@click.command()
@options.env_option(required=True)
@options.agent_option(required=True, help="An agent or action strategy.")
@click.option("--weights", type=click.Path(), metavar="FILE", help="A model file.  [default: the shipped one]")
@click.option("--episodes", type=click.IntRange(1), metavar="N", help="How many to play.  [default: 1]")
@click.option("--max-steps", type=click.IntRange(1), metavar="N", help="Cut each episode after N steps.")
@click.option("--seed", type=click.IntRange(0), metavar="S", help="Episode i gets seed S + i.  [default: 0]")
@click.option("--learn/--no-learn", default=None, help="Learn while playing.  [default: only with no weights]")
@click.option("--sample", is_flag=True, help="Draw a policy's actions, instead of taking the likeliest.")
@click.option(
    "--stats",
    is_flag=False,
    flag_value=DEFAULT_PLACE,
    metavar="[FILE]",
    help="Write a CSV row for each step, by default under data/stats.",
)
@click.option("--render", is_flag=True, help="Watch: boards in the terminal, the rest in a window.")
@click.option(
    "--picture", type=click.Path(), metavar="FILE", help="Save the last episode's final frame or chart as a PNG."
)
@click.option("--video", type=click.Path(), metavar="FILE", help="Film every episode, as a .gif or an .mp4.")
@options.settings_option
@options.env_args_option
@options.force_option
@options.output_options
def act(as_json: bool, stats: str | None, sample: bool, **arguments: Any) -> None:
    """Play episodes with an agent or an action strategy."""
    if sample:
        arguments["settings"]["sample"] = True
    with options.keeping_stdout_clear(), progress_bar("Playing", enabled=not arguments["render"]) as show:
        result = agentzoo.act(
            stats=True if stats == DEFAULT_PLACE else stats,
            on_progress=lambda done, total, mean: show(done / total, f"{done:,} episodes, mean return {figure(mean)}"),
            **arguments,
        )
    if as_json:
        options.print_json(result)
        return
    weights = f"shipped ({Path(result.weights).name})" if result.shipped else result.weights
    if weights is None and result.updates is not None:
        weights = f"none: it began untrained, and made {result.updates:,} updates as it played"
    many = result.episodes > 1
    seeds = f"seeds {result.seed} to {result.seed + result.episodes - 1}" if many else f"seed {result.seed}"
    spread = f" ± {figure(result.std_return)} (from {figure(min(result.returns))} to {figure(max(result.returns))})"
    rows = {
        "environment": " ".join([result.env, *(f"{key}={value}" for key, value in result.env_args.items())]),
        "agent": result.agent,
        "weights": weights,
        "episodes": f"{result.episodes:,} ({seeds}), {result.steps:,} steps in {result.seconds:.2f} s",
        "return": figure(result.mean_return) + (spread if many else ""),
        "truncated": result.truncated,
    }
    files = {
        "picture": arguments["picture"],
        "video": arguments["video"],
        "statistics": result.stats,
        "learned": result.learned,
    }
    options.print_summary(rows, files, result.report, result.metrics)

import shlex
import sys
from typing import TYPE_CHECKING, Any

import click

import agentzoo
from agentzoo.cli import options
from agentzoo.sharing import Arguments
from agentzoo.viewing.terminal import figure, printable, progress_bar

if TYPE_CHECKING:
    from agentzoo.training.run import Run

#: Seconds between lines of progress, where there is no terminal for a bar.
LINE_SECONDS = 5


@click.command()
@options.env_option()
@options.agent_option(help="An agent that learns.  [default: one that suits the environment]")
@click.option("--no-preset", "preset", flag_value=False, default=True, help="Ignore every tuned setting.")
@click.option("--steps", type=click.IntRange(1), metavar="N", help="Stop after N environment steps in all.")
@click.option("--time", metavar="90s|5m|2h", help="Stop after this much training in all.")
@click.option("--target", type=float, metavar="SCORE", help="Stop once 100 fresh episodes average this.")
@click.option("--seed", type=click.IntRange(0), metavar="S", help="[default: 0]")
@click.option("--weights", type=click.Path(), metavar="FILE", help="Start from this model file.")
@click.option("--config", type=click.Path(), metavar="FILE", help="Take settings from a TOML file.")
@click.option("--out", type=click.Path(), metavar="DIR", help="The run's folder.  [default: a new one under data/runs]")
@click.option("--resume", type=click.Path(), metavar="DIR", help="Carry on the run in this folder.")
@click.option("--device", type=click.Choice(["auto", "cpu", "gpu"]), help="[default: auto, a GPU if there is one]")
@options.settings_option
@options.env_args_option
@options.force_option
@options.output_options
def train(as_json: bool, device: str | None, **arguments: Any) -> None:
    """Train an agent, keeping its best model, logs and a checkpoint."""
    if device:
        arguments["settings"]["device"] = device
    seen: list[Run] = []
    printed_at = 0.0

    def report(run: Run) -> None:
        nonlocal printed_at
        for reason in () if seen else run.plan.reasons:
            click.echo(printable(f"Using {reason}."), err=True)
        seen[:] = [run]
        budget = run.plan.budget
        show(
            max(run.steps / (budget.steps or float("inf")), run.seconds / (budget.seconds or float("inf"))),
            _status(run),
        )
        if not sys.stderr.isatty() and run.seconds - printed_at >= LINE_SECONDS:
            printed_at = run.seconds
            click.echo(f"{run.seconds:.0f} s: {_status(run)}", err=True)

    with options.keeping_stdout_clear(), progress_bar("Training") as show:
        result = agentzoo.train(on_progress=report, **arguments)
    if as_json:
        options.print_json(result)
        return
    plan = seen[0].plan
    play = ["agentzoo", "act", "--env", plan.env, "--agent", plan.agent, "--weights", str(result.weights)]
    declared = Arguments(seen[0].environment.spec)
    asked = {key: value for key, value in plan.env_args.items() if not declared.is_declared_harmless(key, value)}
    again = declared.without_secrets(asked) | arguments["env_args"]
    play += [part for key, value in again.items() for part in ("--env-arg", f"{key}={value}")]
    rows = {
        "trained": f"{result.steps:,} steps and {result.updates:,} updates in {result.seconds:.1f} s",
        "best score": result.best_score is not None and figure(result.best_score),
        "target": plan.budget.target is not None and ("reached" if result.target_reached else "not reached"),
    }
    options.print_summary(rows, {"run": result.run_dir}, result.report)
    if result.weights and result.updates:
        click.echo(f"\nPlay it: {shlex.join(play)}")


def _status(run: Run) -> str:
    figures = {"return": run.logs.recent_return, "best": run.best_score}
    known = [f"{name} {figure(value)}" for name, value in figures.items() if value is not None]
    return ", ".join([f"{run.steps:,} steps", f"{run.steps / run.seconds:,.0f}/s", *known])

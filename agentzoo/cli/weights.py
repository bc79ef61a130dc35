from pathlib import Path
from typing import Any

import click

from agentzoo import settings
from agentzoo.agent import Origin
from agentzoo.cli import options
from agentzoo.errors import UsageError, ZooError
from agentzoo.registry import plugins, presets
from agentzoo.registry.agents import agent_class
from agentzoo.viewing.terminal import print_table, printable, progress_bar


@click.group()
def weights() -> None:
    """List, check, inspect and export model files."""


@weights.command("list")
@options.output_options
def list_weights(as_json: bool) -> None:
    """List the shipped weights, with each one's recorded score and the command that trained it."""
    from agentzoo.playing.shipped_scores import recorded_score

    rows = []
    for preset, source in presets.shipped():
        assert preset.weights is not None
        with plugins.guarded(source, f"reading {preset.weights}"):
            origin = agent_class(preset.agent).read_origin(preset.weights, {}) or Origin()
            named = {"name": Path(preset.weights).name, "source": source, "agent": preset.agent, "env": preset.env}
            score = recorded_score(preset)
            trained = {"score": score.mean if score else origin.score, "steps": origin.steps, "command": origin.command}
            rows.append(named | trained | {"path": str(preset.weights)})
    options.print_list(rows, ("name", "agent", "env", "score", "steps", "source"), as_json, bare_when_piped=False)


@weights.command()
@click.argument("pattern", default="")
@options.output_options
def check(pattern: str, as_json: bool) -> None:
    """Play the shipped weights, or those whose agent or environment contains PATTERN, against their recorded scores."""
    from agentzoo.playing.shipped_scores import check_scores

    chosen = [preset for preset, _ in presets.shipped() if pattern.lower() in f"{preset.agent} {preset.env}".lower()]
    if not chosen:
        raise UsageError(f"No shipped weights match {pattern!r}. `agentzoo weights list` shows them.")
    with options.keeping_stdout_clear(), progress_bar("Playing") as show:
        rows: list[dict[str, Any]] = list(check_scores(chosen, show))
    columns = ("agent", "env", "recorded", "played", "margin", "status")
    options.print_list(rows, columns, as_json, bare_when_piped=False)
    for row in filter(lambda row: row["note"], rows):
        click.echo(printable(f"{row['agent']} on {row['env']}: {row['note']}"), err=True)
    if failed := sum(row["status"] == "failed" for row in rows):
        raise ZooError(f"{failed} of {len(rows)} did not play as recorded.")


@weights.command()
@click.argument("file", type=click.Path(path_type=Path))
@options.output_options
def inspect(file: Path, as_json: bool) -> None:
    """Show a model file's layout, layers, description, and the environments that it fits."""
    from agentzoo.playing.inspection import inspect_weights

    result = inspect_weights(file)
    if as_json:
        options.print_json(result)
        return
    rows = {
        "layout": result.layout,
        "input": _spelled(result.inputs) if len(result.inputs) > 1 else result.input_shape,
        "parameters": f"{result.parameters:,}",
        **{key: _spelled(value) for key, value in result.metadata.items()},
        "fits": ", ".join(result.environments) or "none of the built-in environments",
    }
    print_table((), [row for row in rows.items() if row[1]])
    click.echo()
    layers = [
        [
            *(layer[key] or "" for key in ("name", "kind", "activation", "output_shape")),
            " ".join(map(str, layer["weight_shapes"])),
        ]
        for layer in result.layers
    ]
    print_table(("layer", "kind", "activation", "output", "weights"), layers)
    for note in result.notes:
        click.echo(printable(f"Note: {note.rstrip('.')}."))


def _spelled(value: Any) -> str:
    if isinstance(value, dict):
        return " ".join(f"{key}={settings.as_text(item)}" for key, item in value.items())
    return settings.as_text(value)


@weights.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.argument("out", type=click.Path(path_type=Path))
@options.env_option(help="Fit the model to this environment, and try out what the file leaves open.")
@options.settings_option
@options.env_args_option
@options.force_option
@options.output_options
def export(file: Path, out: Path, as_json: bool, **arguments: Any) -> None:
    """Write any model file as our .h5, as .keras or as .tflite, by the name OUT."""
    from agentzoo.playing.export import export_weights

    with options.keeping_stdout_clear():
        export_weights(file, out, **arguments)
    if as_json:
        options.print_json({"path": str(out)})
    else:
        click.echo(f"Wrote {out}.")

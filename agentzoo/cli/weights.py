from pathlib import Path
from typing import Any

import click

from agentzoo import settings
from agentzoo.agent import Origin
from agentzoo.cli import options
from agentzoo.registry import plugins, presets
from agentzoo.registry.agents import agent_class
from agentzoo.viewing.terminal import print_table, printable


@click.group()
def weights() -> None:
    """List, inspect and export model files."""


@weights.command("list")
@options.output_options
def list_weights(as_json: bool) -> None:
    """List the shipped weights, with the score and the command recorded in each."""
    rows = []
    for preset, source in presets.shipped():
        assert preset.weights is not None
        with plugins.guarded(source, f"reading {preset.weights}"):
            origin = agent_class(preset.agent).read_origin(preset.weights, {}) or Origin()
            named = {"name": Path(preset.weights).name, "source": source, "agent": preset.agent, "env": preset.env}
            trained = {"score": origin.score, "steps": origin.steps, "command": origin.command}
            rows.append(named | trained | {"path": str(preset.weights)})
    options.print_list(rows, ("name", "agent", "env", "score", "steps", "source"), as_json, bare_when_piped=False)


@weights.command()
@click.argument("file", type=click.Path(path_type=Path))
@options.output_options
def inspect(file: Path, as_json: bool) -> None:
    """Show a model file's layout, layers, description, and the environments that it fits."""
    from agentzoo.running.weights import inspect_weights

    result = inspect_weights(file)
    if as_json:
        options.print_json(result)
        return
    rows = {
        "layout": result.layout,
        "input": result.input_shape,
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
@click.option("--env", metavar="ID", help="Fit the model to this environment, and try out what the file leaves open.")
@options.settings_option
@options.env_args_option
@options.force_option
@options.output_options
def export(file: Path, out: Path, as_json: bool, **arguments: Any) -> None:
    """Write any model file as our .h5, as .keras or as .tflite, by the name OUT."""
    from agentzoo.running.weights import export_weights

    with options.keeping_stdout_clear():
        export_weights(file, out, **arguments)
    if as_json:
        options.print_json({"path": str(out)})
    else:
        click.echo(f"Wrote {out}.")

"""Writing a new environment file from a template."""

import re
from pathlib import Path

import gymnasium
import jinja2

from agentzoo.errors import UsageError
from agentzoo.files import refuse_overwrite, write_text
from agentzoo.registry.environments import Environment, resolve, runs_code


def generate(name: str, base: str | None = None, force: bool = False) -> Path:
    """Write envs/NAME.py: a small new environment, or a wrapper around `base`."""
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,63}", name):
        raise UsageError(f"{name!r} is not a usable name: use up to 64 letters, digits, - and _, from a letter.")
    env_id = name if re.search(r"-v\d+$", name) else f"{name}-v0"
    if env_id in gymnasium.registry:
        env_id = f"local/{env_id}"
    words = re.split(r"[-_]+", re.sub(r"-v\d+$", "", name))
    values = {"env_id": env_id, "class_name": "".join(word[:1].upper() + word[1:] for word in words) + "Env"}
    path = Path("envs", f"{name}.py")
    refuse_overwrite(path, force)
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")), keep_trailing_newline=True
    )
    templates.filters["repr"] = repr
    if base is None:
        text = templates.get_template("new.py.jinja").render(values, path=path.as_posix())
    else:
        if base.endswith(".py"):
            raise UsageError(f"--from takes a registered id; to start from {base}, copy the file.")
        wrapped = Environment(resolve(base))
        wrapped.make().close()
        text = templates.get_template("wrapper.py.jinja").render(
            values,
            path=path.as_posix(),
            base=base if runs_code(base) else wrapped.id,
            time_limit=wrapped.time_limit,
            metadata={key: value for key, value in wrapped.metadata.items() if key in _INHERITED},
        )
    write_text(path, text)
    return path


_INHERITED = ("render_modes", "render_fps", "metrics", "always_ends", "harmless_args")

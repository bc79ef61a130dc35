"""Writing a new environment file, or a new plugin, from templates."""

import importlib.util
import keyword
import re
from pathlib import Path

import gymnasium
import jinja2

from agentzoo.errors import UsageError
from agentzoo.files import refuse_overwrite, write_text, write_texts
from agentzoo.registry.agents import agent_entries
from agentzoo.registry.environments import Environment, resolve, runs_code
from agentzoo.registry.plugins import canonical, installed

TEMPLATES = Path(__file__).with_name("templates")
_INHERITED = {"render_modes", "render_fps", "metrics", "always_ends"}
_INHERITED |= {"harmless_args", "harmless_values", "view_args", "code_args", "role_args"}


def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(loader=jinja2.FileSystemLoader(TEMPLATES), keep_trailing_newline=True)
    templates.filters["repr"] = repr
    return templates


def _names(name: str) -> dict[str, str]:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,63}", name):
        raise UsageError(f"{name!r} is not a usable name: use up to 64 letters, digits, - and _, from a letter.")
    env_id = name if re.search(r"-v\d+$", name) else f"{name}-v0"
    stem = "".join(word[:1].upper() + word[1:] for word in re.split(r"[-_]+", re.sub(r"-v\d+$", "", name)))
    return {"name": name, "env_id": env_id, "class_name": f"{stem}Env", "stem": stem}


def generate_plugin(name: str, force: bool = False) -> tuple[Path, str]:
    """Write a plugin's project to the folder NAME. Returns that, and the id of its environment."""
    values, folder = _names(name), Path(name)
    package = values["package"] = canonical(name).replace("-", "_")
    own = any(canonical(entry.source) == canonical(name) != "agentzoo" for entry in installed())
    module = importlib.util.find_spec(package)
    taken = name in agent_entries() or values["env_id"] in gymnasium.registry or (module and module.origin)
    if not own and (taken or keyword.iskeyword(package) or package.endswith("_")):
        raise UsageError(f"{name!r} cannot name a new package, agent and environment here: choose another name.")
    templates, texts = _templates(), {}
    for template in templates.list_templates(filter_func=lambda path: path.startswith("plugin/")):
        inside = template.removeprefix("plugin/").removesuffix(".jinja").replace("package/", f"src/{package}/")
        refuse_overwrite(folder / inside, force)
        texts[folder / inside] = templates.get_template(template).render(values)
    write_texts(texts)
    return folder, values["env_id"]


def generate(name: str, base: str | None = None, force: bool = False) -> Path:
    """Write envs/NAME.py: a small new environment, or a wrapper around `base`."""
    values, path, templates = _names(name), Path("envs", f"{name}.py"), _templates()
    if values["env_id"] in gymnasium.registry:
        values["env_id"] = f"local/{values['env_id']}"
    refuse_overwrite(path, force)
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

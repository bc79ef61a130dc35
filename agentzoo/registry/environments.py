"""Environments by id, `module:Id` or file, all in Gymnasium's own registry."""

import contextlib
import fnmatch
import hashlib
import importlib.util
import inspect
import pickle
import shlex
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec, load_env_creator

from agentzoo.errors import UsageError, ZooError, describe, unknown
from agentzoo.registry import plugins, siblings
from agentzoo.registry.agents import install_hint
from agentzoo.sharing import Arguments
from agentzoo.teams import adopt_pettingzoo_registry

#: Steps after which a played episode is cut, in an environment that has no limit of its own.
DEFAULT_STEP_CAP = 10_000


def source_of(spec: EnvSpec) -> str:
    if (entry := plugins.env_entries.get(spec.id)) and entry.source != "agentzoo":
        return entry.source
    module = spec.entry_point if isinstance(spec.entry_point, str) else getattr(spec.entry_point, "__module__", "")
    package = module.partition(":")[0].partition(".")[0]
    return "agentzoo" if package.startswith("agentzoo") else package.replace("_", "-")


def list_specs(pattern: str | None = None) -> list[EnvSpec]:
    """Registered environments whose id contains the pattern, or matches it if it has wildcards."""
    adopt_pettingzoo_registry()
    pattern = (pattern or "").lower()
    glob = pattern if set(pattern) & set("*?[") else f"*{pattern}*"
    matching = (spec for spec in gymnasium.registry.values() if fnmatch.fnmatchcase(spec.id.lower(), glob))
    return sorted((spec for spec in matching if not _is_retired(spec)), key=lambda spec: spec.id.lower())


def _is_retired(spec: EnvSpec) -> bool:
    """Gymnasium keeps ids whose only job is to raise an error about where they went."""
    return getattr(spec.entry_point, "__name__", "").startswith("_raise_")


def runs_code(name: str) -> bool:
    """Whether resolving this name imports something: such a name is honoured only from the user."""
    return ":" in name or name.endswith(".py")


def resolve(name: str) -> EnvSpec:
    if not isinstance(name, str):
        raise UsageError(f"Name the environment by its id, not as {name!r}; gymnasium.register gives it one.")
    if name.endswith(".py"):
        return _load_file(Path(name))
    module, _, env_id = name.rpartition(":")
    if module:
        with _importing(module):
            siblings.import_module(module)
    if env_id not in gymnasium.registry:
        adopt_pettingzoo_registry()
    if env_id in gymnasium.registry:
        return gymnasium.registry[env_id]
    versions = [spec for spec in gymnasium.registry.values() if spec.id.rpartition("-v")[0] == env_id]
    if versions:
        return max(versions, key=lambda spec: spec.version or 0)
    raise unknown("environment", env_id, gymnasium.registry, "`agentzoo envs list` shows them all.")


_file_specs: dict[str, EnvSpec] = {}


def _load_file(path: Path) -> EnvSpec:
    if not path.is_file():
        raise UsageError(f"There is no file {path}. `agentzoo envs gen NAME` writes one.")
    module_name = "agentzoo_file_" + hashlib.sha256(bytes(path.resolve()) + path.read_bytes()).hexdigest()[:16]
    if module_name not in _file_specs:
        adopt_pettingzoo_registry()
        before = dict(gymnasium.registry)
        found = importlib.util.spec_from_file_location(module_name, path.resolve())
        assert found and found.loader
        module = sys.modules[module_name] = importlib.util.module_from_spec(found)
        with _importing(str(path)), siblings.beside(path.resolve()):
            found.loader.exec_module(module)
        adopt_pettingzoo_registry()
        added = [spec for env_id, spec in gymnasium.registry.items() if before.get(env_id) is not spec]
        if not added:
            raise UsageError(f"{path} registers no environment: it must call gymnasium.register when imported.")
        _file_specs[module_name] = added[-1]
    return _file_specs[module_name]


@contextlib.contextmanager
def _importing(what: str) -> Iterator[None]:
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    except (Exception, SystemExit) as error:
        raise ZooError(f"Importing {what} failed ({describe(error)}).") from error


def _arrive(files: list[str], pickled: bytes) -> Environment:
    for file in filter(Path.is_file, map(Path, files)):
        _load_file(file)
    return Environment(**pickle.loads(pickled))


@dataclass(frozen=True)
class Environment:
    """An environment with its arguments: everything needed to make one."""

    spec: EnvSpec
    args: Mapping[str, Any] = field(default_factory=dict)
    #: playing, training, evaluation or person. `metadata["role_args"]` can give each defaults of its own.
    role: str = "playing"
    #: Processes that a batch of copies is shared out among.
    workers: int = 0
    #: The length of the longest episode that is known to have ended by itself.
    longest_episode: int = 0

    def __reduce__(self) -> tuple[Any, ...]:
        """For a child process, which must import the user's environment files before it can find their classes."""
        import cloudpickle

        files = [str(sys.modules[name].__file__) for name in _file_specs]
        return _arrive, (files, cloudpickle.dumps(vars(self)))

    def for_role(self, role: str) -> Environment:
        return replace(self, role=role)

    @property
    def all_args(self) -> dict[str, Any]:
        return {**self.metadata.get("role_args", {}).get(self.role, {}), **self.args}

    @property
    def shareable_args(self) -> dict[str, Any]:
        """Those that a file made for sharing may keep."""
        return Arguments(self.spec).kept(self.args)

    @property
    def id(self) -> str:
        return self.spec.id

    @property
    def creator(self) -> Any:
        entry_point = self.spec.entry_point
        if entry_point is None:
            raise UsageError(f"{self.id} has only a vector form; agentzoo needs its `entry_point` too.")
        with self._explaining():
            return load_env_creator(entry_point) if isinstance(entry_point, str) else entry_point

    @property
    def metadata(self) -> dict[str, Any]:
        declared = getattr(self.creator, "metadata", None)
        return declared if isinstance(declared, dict) else {}

    @property
    def metrics(self) -> list[str]:
        """A team's include each member's return, which only a made environment can name."""
        if not self.metadata.get("team"):
            return list(self.metadata.get("metrics", ()))
        with contextlib.closing(self.make()) as env:
            return list(env.metadata["metrics"])

    @property
    def parameters(self) -> dict[str, inspect.Parameter]:
        return dict(inspect.signature(self.creator).parameters)

    @property
    def time_limit(self) -> int | None:
        limit = self.args.get("max_episode_steps") or self.spec.max_episode_steps
        return None if limit == -1 else limit  # Gymnasium's word for none

    @property
    def step_cap(self) -> int | None:
        """The cap that we add in play when nothing else is sure to end an episode. Training adds none."""
        ends = self.metadata.get("always_ends") or self.spec.kwargs.get("max_num_frames_per_episode")
        return None if ends or self.time_limit else max(DEFAULT_STEP_CAP, 2 * self.longest_episode)

    @property
    def has_native_batch(self) -> bool:
        """Other vector forms differ from the single one in seeding, resets or even observations."""
        wrapped = self.time_limit or "max_episode_steps" in self.args or self.spec.additional_wrappers
        return bool(self.spec.vector_entry_point and self.metadata.get("batch_matches_single") and not wrapped)

    @property
    def missing_arguments(self) -> list[str]:
        given = {*self.args, *self.spec.kwargs}
        needed = (one for one in self.parameters.values() if one.kind not in (one.VAR_KEYWORD, one.VAR_POSITIONAL))
        return [one.name for one in needed if one.default is one.empty and one.name not in given]

    def require_code_from_user(self, given: Mapping[str, Any], file: Path) -> None:
        """Arguments that name a program or a module to run are never taken from a file alone."""
        unconfirmed = (self.args.keys() - given.keys()) & set(self.metadata.get("code_args", ()))
        if unconfirmed:
            flags = shlex.join(part for key in sorted(unconfirmed) for part in ("--env-arg", f"{key}={self.args[key]}"))
            raise UsageError(f"{file} names code to run, which only you can do: add {flags}")

    def make(self, **overrides: Any) -> gymnasium.Env[Any, Any]:
        self._check_argument_names()
        with self._explaining():
            return gymnasium.make(self.spec, **{"disable_env_checker": True, **self.all_args, **overrides})

    def make_native_batch(self, size: int) -> gymnasium.vector.VectorEnv[Any, Any, Any]:
        with self._explaining():
            mode = gymnasium.vector.AutoresetMode.DISABLED
            return gymnasium.make_vec(self.spec, size, "vector_entry_point", autoreset_mode=mode, **self.all_args)

    def _check_argument_names(self) -> None:
        if missing := self.missing_arguments:
            flags = " ".join(f"--env-arg {name}=..." for name in missing)
            raise UsageError(f"{self.id} needs {flags} (`agentzoo envs show {self.id}` explains).")
        parameters = self.parameters
        if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
            return
        for name in self.args.keys() - parameters.keys() - {"max_episode_steps"}:
            raise unknown(f"{self.id} argument", name, parameters, f"`agentzoo envs show {self.id}` lists them.")

    @contextlib.contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            with contextlib.redirect_stdout(sys.stderr):
                yield
        except ZooError:
            raise
        except (gymnasium.error.DependencyNotInstalled, ImportError) as error:
            if "box2d" in str(error).lower():
                remedy = "pip install swig setuptools && pip install --no-build-isolation box2d-py"
                raise ZooError(f"{self.id} needs Box2D. With a C++ compiler, install it by: {remedy}") from error
            raise ZooError(f"{self.id} needs a missing package. {error}.{install_hint(error)}") from error
        except Exception as error:
            kind = UsageError if self.args else ZooError
            given = f" with {dict(self.args)}" if self.args else ""
            whose = f" of plugin {source}" if (source := plugins.blamed_for(error)) else ""
            raise kind(f"{self.id}{whose} could not be made{given} ({describe(error)}).") from error

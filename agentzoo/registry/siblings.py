"""Letting a user's environment import the modules beside it."""

import contextlib
import importlib
import sys
from collections.abc import Iterator
from importlib.machinery import PathFinder
from pathlib import Path

#: Those that we have put at the end of `sys.path`, where they cannot displace a library of ours.
_folders: list[str] = []


def import_module(name: str) -> None:
    """An installed module or, as under `python -m`, one in the working folder."""
    if PathFinder.find_spec(name.partition(".")[0], [str(Path.cwd())]):
        _keep_importable(Path.cwd())
    importlib.import_module(name)


def _keep_importable(folder: Path) -> None:
    """For imports that come later: in a method, by an entry point's name, or in a child process."""
    name = str(folder)
    if name in _folders or name not in sys.path:
        _folders[:] = [name, *(other for other in _folders if other != name)]
        sys.path[:] = [*(entry for entry in sys.path if entry not in _folders), *_folders]


@contextlib.contextmanager
def beside(file: Path) -> Iterator[None]:
    """While the file is imported its folder comes first, as it does under `python FILE`."""
    folder = str(file.parent)
    importlib.invalidate_caches()
    _forget_namesakes(folder)
    _keep_importable(file.parent)
    # A file named after the package that it wraps must find that package, and not itself.
    namesake = PathFinder.find_spec(file.stem, [entry for entry in sys.path if entry not in _folders])
    if namesake and namesake.origin and Path(namesake.origin).resolve() != file:
        yield
        return
    sys.path.insert(0, folder)
    try:
        yield
    finally:
        with contextlib.suppress(ValueError):  # the file may have changed the path itself
            sys.path.remove(folder)


def _forget_namesakes(folder: str) -> None:
    """Another environment's `rules.py` must not stand in for this one's."""
    others = [other for other in _folders if other != folder]
    for top in [name for name in list(sys.modules) if "." not in name] if others else ():
        loaded = getattr(sys.modules[top], "__spec__", None)
        places = [*(loaded.submodule_search_locations or [loaded.origin or ""])] if loaded else []
        if any(str(Path(place).parent) in others for place in places) and PathFinder.find_spec(top, [folder]):
            for name in [name for name in sys.modules if name.partition(".")[0] == top]:
                del sys.modules[name]

"""Naming an environment's or an agent's own figures, where they stand among ours."""

from collections.abc import Iterable


def column_names(names: Iterable[str], ours: Iterable[str], prefix: str = "env_") -> dict[str, str]:
    """Each name's column: itself, or with the prefix if that is taken. Case is no difference, as readers ignore it."""
    taken, columns = {name.lower() for name in ours}, {name: name for name in names}
    for name in sorted(columns, key=lambda name: name.lower() in taken):
        while columns[name].lower() in taken:
            columns[name] = prefix + columns[name]
        taken.add(columns[name].lower())
    return columns

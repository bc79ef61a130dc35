"""The failures that a user can mend, each with a message that names the cause."""

import difflib
from collections.abc import Iterable


class ZooError(Exception):
    """A failure that the command line shows as a message, without a traceback."""

    exit_code = 1


class UsageError(ZooError, ValueError):
    """A wrong name, setting or argument."""

    exit_code = 2


class WeightsError(ZooError, ValueError):
    """A model file that cannot be read, or does not fit."""


class MismatchError(WeightsError):
    """A sound network whose inputs or outputs are not the environment's."""


class NonFiniteError(ZooError, ArithmeticError):
    """A NaN or an infinity in a reward, an observation or the loss."""


def unknown(kind: str, name: str, known: Iterable[str], remedy: str = "") -> UsageError:
    """An error for a mistyped name, suggesting the nearest known ones."""
    by_folded = {option.lower(): option for option in known}
    nearest = difflib.get_close_matches(name.lower(), by_folded, n=3, cutoff=0.65)
    nearest = nearest or [option for option in by_folded if name and name.lower() in option][:3]
    suggestion = f"Did you mean {' or '.join(by_folded[option] for option in nearest)}?" if nearest else ""
    return UsageError(" ".join(filter(None, [f"There is no {kind} {name!r}.", suggestion, remedy])))


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"

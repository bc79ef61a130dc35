"""The outcome of one check."""

import warnings
from collections.abc import Callable
from typing import Literal, NamedTuple

from agentzoo.errors import ZooError, describe


class Finding(NamedTuple):
    subject: str
    check: str
    status: Literal["ok", "failed", "skipped"]
    detail: str = ""
    remedy: str = ""

    def __str__(self) -> str:
        line = f"{self.status:8}{self.subject}: {self.check}" + (f". {self.detail}" if self.detail else "")
        return f"{line}\n        To mend it: {self.remedy}" if self.remedy else line


class Skip(Exception):
    """The check does not apply, for the reason given."""


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise ZooError(otherwise)


def attempt(subject: str, check: str, remedy: str, run: Callable[[], object]) -> Finding:
    try:
        with warnings.catch_warnings(action="ignore"):
            run()
    except Skip as reason:
        return Finding(subject, check, "skipped", str(reason))
    except (Exception, SystemExit) as error:
        return Finding(subject, check, "failed", str(error) if isinstance(error, ZooError) else describe(error), remedy)
    return Finding(subject, check, "ok")

"""What a training run sets out to do."""

import re
from typing import Any

import msgspec
import numpy as np

from agentzoo.errors import UsageError
from agentzoo.runs import RunSettings

_STREAMS = ("training", "evaluation")
#: A run given only a target goes on for up to this many horizons.
TARGET_PATIENCE = 5


class Budget(msgspec.Struct, kw_only=True):
    """The run stops at whichever comes first."""

    steps: int | None = None
    seconds: float | None = None
    target: float | None = None

    def __post_init__(self) -> None:
        if self.steps is not None and self.steps < 1:
            raise UsageError(f"steps must be at least 1, not {self.steps}.")
        if self.target is not None and not np.isfinite(self.target):
            raise UsageError(f"target must be a finite number, not {self.target}.")


class Plan(msgspec.Struct, kw_only=True):
    agent: str
    env: str
    env_args: dict[str, Any]
    settings: dict[str, Any]
    run_settings: RunSettings
    seed: int
    budget: Budget
    #: The schedules span this many steps or, failing that, seconds. A resume does not change them.
    horizon_steps: int | None
    horizon_seconds: float | None
    #: What was chosen for the user, and why.
    reasons: list[str] = []

    def first_seed(self, stream: str) -> int:
        """The number of the stream's first episode, which `seeds` turns into its seed."""
        drawn = np.random.default_rng([self.seed, 2 + _STREAMS.index(stream)]).integers(1 << 41, 1 << 62)
        return int(drawn)


class Tally(msgspec.Struct):
    """How far a run has come."""

    steps: int = 0
    episodes: int = 0
    seconds: float = 0.0
    longest_episode: int = 0
    evaluations: int = 0
    evaluation_episodes: int = 0
    evaluation_steps: int = 0
    evaluation_seconds: float = 0.0
    seconds_per_evaluation_episode: float = 0.0
    evaluated_at: int = 0
    score: float | None = None
    target_reached: bool = False


def parse_duration(given: str | float | None) -> float | None:
    """Seconds, from a number or from text such as 90s, 5m, 2h or 1h30m."""
    if given is None:
        return None
    text, number = str(given).lower().replace(" ", ""), r"(\d*\.?\d+)"
    match = re.fullmatch(f"(?:{number}h)?(?:{number}m(?:in)?)?(?:{number}s?)?", text)
    seconds = (
        sum(float(part or 0) * unit for part, unit in zip(match.groups(), (3600, 60, 1), strict=True)) if match else 0
    )
    if seconds <= 0:
        raise UsageError(f"{given!r} is not a length of time such as 90s, 5m or 2h.")
    return seconds

"""What the user and the environment can tell about a file, and what had to be assumed about it."""

from dataclasses import dataclass, field
from typing import Any, Literal

#: What stands in a window for the time before an episode began: its first observation, or zeros.
HistoryFill = Literal["first", "zeros"]


@dataclass
class Hints:
    """None, or an empty tuple, means not given."""

    frame_shape: tuple[int, ...] | None = None
    action_count: int | None = None
    architecture: Any = None
    history: int | None = None
    history_fill: HistoryFill | None = None
    activation: str | None = None
    dueling: bool | None = None
    streams: int | None = None
    strides: tuple[int, ...] = ()
    padding: str | None = None
    pool: tuple[int, ...] = ()
    channels_first: bool | None = None
    input_scale: float | None = None


@dataclass
class Reading:
    notes: list[str] = field(default_factory=list)
    guessed_activation: bool = False
    history: int = 1
    history_fill: HistoryFill = "first"

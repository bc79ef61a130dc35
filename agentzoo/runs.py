"""A training run as an agent sees it. `agentzoo.Run` is the run itself."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Annotated, Any, Protocol

import msgspec

from agentzoo.settings import Settings, setting


class RunSettings(Settings):
    """The run."""

    steps: Annotated[int, setting("The budget when neither --steps nor --time is given.", ge=1)] = 100_000
    eval_every: Annotated[
        Annotated[int, msgspec.Meta(ge=0)] | None,
        setting("Environment steps between evaluations: by default a twentieth of the run, 0 for none."),
    ] = None
    eval_episodes: Annotated[int, setting("Episodes in an evaluation.", ge=1)] = 10
    checkpoint_every: Annotated[float, setting("Seconds between checkpoints.", gt=0)] = 60.0
    workers: Annotated[
        int, setting("Processes that step the environments; 0 keeps them in this one.", ge=0, le=256)
    ] = 0
    tensorboard: Annotated[bool, setting("Also write TensorBoard logs (the tensorboard extra).")] = False


class RunProtocol(Protocol):
    @property
    def steps(self) -> int: ...
    @property
    def step_limit(self) -> float: ...
    @property
    def progress(self) -> float: ...
    def keep_going(self, can_evaluate: bool = True) -> bool: ...
    def environments(self, count: int) -> Any: ...
    def environments_for(self, actor: int) -> Callable[..., Any]: ...
    def count(self, steps: int, episodes: list[Any] | None = None, unlogged: int = 0) -> None: ...
    def log(self, **metrics: float) -> None: ...
    def untimed(self) -> AbstractContextManager[None]: ...
    def play_and_learn(self, on_step: Callable[[], None] = ...) -> None: ...

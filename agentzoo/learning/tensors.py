"""The functions that losses are written in. They import no backend until used, so an agent still plays at once."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

from agentzoo.learning import backend

Tensor = Any
_tracing: ContextVar[Any] = ContextVar("tracing", default=None)


@contextlib.contextmanager
def tracing_in(chosen: Any) -> Iterator[None]:
    """`ops` are that backend's meanwhile."""
    token = _tracing.set(chosen)
    try:
        yield
    finally:
        _tracing.reset(token)


class _Operations:
    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # tools that inspect a module must not set an import off
            raise AttributeError(name)
        return getattr((_tracing.get() or backend.load(through_keras=False)).ops, name)


ops: Any = _Operations()

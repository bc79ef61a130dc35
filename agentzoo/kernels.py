"""Environment rules that start at once in plain Python and switch to Numba when that pays."""

import time
from collections.abc import Callable, Iterable
from typing import Any

#: About what importing Numba and loading cached code costs.
INTERPRETER_SECONDS = 0.3


class Kernels:
    """Runs functions written in Numba's subset of Python, which must give the same results either way.

    `helpers` are the functions that the kernels call.
    """

    def __init__(self, kernels: Iterable[Callable[..., Any]], helpers: Iterable[Callable[..., Any]] = ()):
        self._kernels, self._helpers = tuple(kernels), tuple(helpers)
        self._compiled: dict[Callable[..., Any], Callable[..., Any]] = {}
        self._interpreted_seconds = 0.0

    def run(self, kernel: Callable[..., Any], *arguments: Any) -> Any:
        if self._compiled:
            return self._compiled[kernel](*arguments)
        started = time.perf_counter()
        result = kernel(*arguments)
        self._interpreted_seconds += time.perf_counter() - started
        if self._interpreted_seconds > INTERPRETER_SECONDS:
            self.compile()
        return result

    def compile(self) -> None:
        """Switch now, as a large batch should."""
        if self._compiled:
            return
        import numba
        from numba.extending import register_jitable

        for helper in self._helpers:
            register_jitable(helper)
        self._compiled = {kernel: numba.njit(cache=True, nogil=True)(kernel) for kernel in self._kernels}

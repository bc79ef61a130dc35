"""Environment rules that start at once in plain Python and switch to Numba when that pays."""

import functools
import time
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

#: About what importing Numba and loading cached code costs.
INTERPRETER_SECONDS = 0.3
#: Games in a batch from which that is sure to be spent.
COMPILE_FROM = 8
LOW_32 = 0xFFFFFFFF


def _mix(bits: int) -> int:
    """A 32-bit hash whose products stay within int64, so that Python and Numba agree."""
    bits &= LOW_32
    bits = ((bits ^ (bits >> 16)) * 0x21F0AAAD) & LOW_32
    bits = ((bits ^ (bits >> 15)) * 0x735A2D97) & LOW_32
    return bits ^ (bits >> 15)


def uniform(stream: np.ndarray) -> float:
    """The next number in [0, 1) of a stream, which is two int64s: a seed and a count. Any kernel may call this."""
    stream[1] += 1
    key = int(stream[0])
    return _mix(_mix(_mix(key) + int(stream[1])) ^ (key >> 32)) / (1 << 32)


@functools.cache
def _make_callable(helper: Callable[..., Any]) -> None:
    from numba.extending import register_jitable

    register_jitable(helper)


class Kernels:
    """Runs functions written in Numba's subset of Python, which must give the same results either way.

    `helpers` are the functions that the kernels call.
    """

    def __init__(self, kernels: Iterable[Callable[..., Any]], helpers: Iterable[Callable[..., Any]] = ()):
        self._kernels, self._helpers = tuple(kernels), (_mix, uniform, *helpers)
        self._compiled: dict[Callable[..., Any], Callable[..., Any]] = {}
        self._interpreted_seconds = 0.0

    def run(self, kernel: Callable[..., Any], *arguments: Any) -> Any:
        if self._compiled:
            try:
                return self._compiled[kernel](*arguments)
            except OSError:  # kernels touch no files, so Numba's cache is full or unreadable, and nothing has run
                self._use_numba(cache=False)
                return self._compiled[kernel](*arguments)
        started = time.perf_counter()
        result = kernel(*arguments)
        self._interpreted_seconds += time.perf_counter() - started
        if self._interpreted_seconds > INTERPRETER_SECONDS:
            self.compile()
        return result

    def compile(self, batch: int = COMPILE_FROM) -> None:
        """Switch now, unless the batch to be played is small."""
        if self._compiled or batch < COMPILE_FROM:
            return
        try:
            self._use_numba(cache=True)
        except RuntimeError:  # Numba found no folder that it may write its cache to
            self._use_numba(cache=False)

    def _use_numba(self, cache: bool) -> None:
        import numba

        for helper in self._helpers:
            _make_callable(helper)
        self._compiled = {kernel: numba.njit(cache=cache, nogil=True)(kernel) for kernel in self._kernels}

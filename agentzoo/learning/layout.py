"""Named arrays end to end in one vector, so that a compiled call moves few arrays."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np


class Layout:
    def __init__(self, shapes: dict[Any, tuple[int, ...]]):
        self.shapes = shapes
        self._ends = np.cumsum([math.prod(shape) for shape in shapes.values()], dtype=int).tolist()
        self.size = self._ends[-1] if shapes else 0

    def split(self, flat: Any, library: Any = np) -> dict[Any, Any]:
        parts = library.split(flat, self._ends[:-1]) if len(self.shapes) > 1 else [flat]
        return {
            name: library.reshape(part, shape) for (name, shape), part in zip(self.shapes.items(), parts, strict=False)
        }


def join(arrays: Iterable[Any]) -> np.ndarray:
    return np.concatenate([np.zeros(0), *arrays], axis=None, dtype=np.float32, casting="unsafe")

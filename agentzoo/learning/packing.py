"""A batch of named columns as the few arrays that a compiled call takes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from agentzoo.learning.layout import Layout, join
from agentzoo.learning.tensors import Tensor, ops

#: An array of more values than this costs more to copy into one vector than to pass by itself.
PASSED_ALONE_FROM = 1 << 14


class Packed:
    """A column is an array, a number, None, or a dict of arrays. A loss gets bytes as they are, the rest as float32."""

    def __init__(self, batch: Mapping[str, Any], **own: Any):
        self._absent = tuple(name for name, column in batch.items() if column is None)
        flat: dict[Any, np.ndarray] = {name: np.asarray(value) for name, value in own.items()}
        for name, column in batch.items():
            parts = column.items() if isinstance(column, dict) else [] if column is None else [(None, column)]
            flat |= {(name, part): np.asarray(values) for part, values in parts}
        alone = {
            key: array if array.dtype == np.uint8 else array.astype(np.float32, copy=False)
            for key, array in flat.items()
            if array.dtype == np.uint8 or array.size > PASSED_ALONE_FROM
        }
        self._shapes = {key: array.shape for key, array in flat.items() if key not in alone}
        self._alone = tuple(alone)
        self.arrays = [join(flat[key] for key in self._shapes), *alone.values()]
        #: Batches with the same signature can share a compiled call.
        self.signature = (self._absent, *self._shapes.items(), *((k, a.shape, a.dtype) for k, a in alone.items()))

    def unpack(self, joined: Tensor, *alone: Tensor) -> tuple[dict[str, Any], dict[str, Tensor]]:
        """In the compiled call: the batch, and what was given by keyword."""
        flat = Layout(self._shapes).split(joined, ops) | dict(zip(self._alone, alone, strict=True))
        batch: dict[str, Any] = dict.fromkeys(self._absent)
        for key in [key for key in flat if isinstance(key, tuple)]:
            (name, part), values = key, flat.pop(key)
            batch[name] = values if part is None else batch.get(name, {}) | {part: values}
        return batch, flat


def map_columns(function: Any, batch: Mapping[str, Any]) -> dict[str, Any]:
    """Apply it to each array that has rows."""
    return {
        name: map_columns(function, column)
        if isinstance(column, dict)
        else function(column)
        if column is not None and len(column.shape)
        else column
        for name, column in batch.items()
    }

"""Starting copies of an environment, in the form that suits it."""

import contextlib
import logging
from collections.abc import Sequence

import numpy as np

from agentzoo.games.vectors import EnvironmentMaker, NativeBatch, SerialBatch


def start_batch(environment: EnvironmentMaker, seeds: Sequence[int]) -> tuple[SerialBatch | NativeBatch, int]:
    """A copy begun on each seed, and how many that is: only the first, of a simulator that cannot run twice at once."""
    try:
        with contextlib.ExitStack() as made:
            batch = made.enter_context(contextlib.closing(make_batch(environment, len(seeds))))
            batch.reset(np.arange(len(seeds)), seeds)
            made.pop_all()
    except Exception as error:
        if len(seeds) == 1:
            raise
        alone = start_batch(environment, seeds[:1])
        logging.getLogger("agentzoo").warning("%s runs as one copy, since several failed: %s", environment.id, error)
        return alone
    return batch, len(seeds)


def make_batch(environment: EnvironmentMaker, size: int) -> SerialBatch | NativeBatch:
    if environment.workers:
        from agentzoo.games.workers import WorkerBatch

        return WorkerBatch(environment, size)
    return (NativeBatch if environment.has_native_batch else SerialBatch)(environment, size)

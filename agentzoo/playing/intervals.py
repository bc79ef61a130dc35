"""How far a mean may be off."""

import math
from typing import Any

import numpy as np

CONFIDENCE = 0.95


def interval(values: Any) -> tuple[float, float] | None:
    """Student's interval for the mean; None for a single value."""
    from scipy.special import stdtrit

    count, mean = len(values), float(np.mean(values))
    if count < 2:
        return None
    margin = float(stdtrit(count - 1, (1 + CONFIDENCE) / 2) * np.std(values, ddof=1)) / math.sqrt(count)
    return mean - margin, mean + margin

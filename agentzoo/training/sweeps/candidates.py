"""The settings that a sweep tries."""

import itertools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from agentzoo.errors import UsageError

MAX_TRIALS = 10_000


def candidates(grid: Mapping[str, Any], search: Mapping[str, Any], samples: int, seeds: int) -> list[dict[str, Any]]:
    """Every point of the grid, with each of `samples` random draws of the searched settings."""
    for name in grid.keys() & search.keys():
        raise UsageError(f"{name} is in both the grid and the search.")
    options, draws = {name: _options(name, given) for name, given in grid.items()}, samples if search else 1
    if (count := math.prod(map(len, options.values())) * draws * seeds) > MAX_TRIALS:
        raise UsageError(f"That makes {count:,} trials, and the limit is {MAX_TRIALS:,}.")
    rng = np.random.default_rng(0)
    drawn = [{name: _draw(name, given, rng) for name, given in search.items()} for _ in range(draws)]
    return [
        dict(zip(options, point, strict=True)) | one for point in itertools.product(*options.values()) for one in drawn
    ]


def _options(name: str, given: Any) -> list[Any]:
    """From a list, or from text with commas; or with slashes, where each value is itself a list."""
    if isinstance(given, str):
        given = [part.strip() for part in given.split("/" if "/" in given else ",") if part.strip()]
    if not isinstance(given, list | tuple) or not given:
        raise UsageError(f"{name} needs values to try, as in {name}=1,2,3.")
    return list(given)


def _draw(name: str, given: Any, rng: np.random.Generator) -> Any:
    if not (isinstance(given, str) and ":" in given):
        options = _options(name, given)
        return options[rng.integers(len(options))]
    parts = given.split(":")
    is_log, ends = parts[0] == "log", parts[parts[0] == "log" :]
    try:
        low, high = map(float, ends)
        if not (0 if is_log else -math.inf) < low < high < math.inf:
            raise ValueError
    except ValueError:
        raise UsageError(f"{name}={given} is not a range: write LOW:HIGH, or log:LOW:HIGH above 0.") from None
    is_whole = all(end.strip().lstrip("-").isdigit() for end in ends)
    if is_whole and not is_log:
        return int(rng.integers(int(low), int(high) + 1))
    value = math.exp(rng.uniform(math.log(low), math.log(high))) if is_log else rng.uniform(low, high)
    return round(value) if is_whole else min(max(float(f"{value:.4g}"), low), high)

"""The observation statistics of SB3's `VecNormalize`, which it saves in a pickle beside the zip."""

import base64
import contextlib
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from agentzoo_sb3.archive import STATISTICS, Archive
from agentzoo_sb3.pickles import as_array, read_pickle
from agentzoo_sb3.spaces import Recorded

MAX_BYTES = 1 << 24
#: In standard deviations. A best model is saved earlier than the statistics, which then differ a little.
TOLERANCE = 0.5
#: The key of an observation that is not a Dict.
WHOLE = ""
#: How a stranger's pickle can be wrong.
_MALFORMED = (ValueError, TypeError, LookupError, AttributeError)

Rows = dict[str, np.ndarray]

log = logging.getLogger("agentzoo")


class Statistics(msgspec.Struct):
    """The mean and standard deviation of each normalised part of an observation, flattened."""

    parts: dict[str, tuple[list[float], list[float]]]
    clip: float

    def __call__(self, rows: Any) -> Any:
        if isinstance(rows, dict):
            return {key: self._normalized(key, part) for key, part in rows.items()}
        return self._normalized(WHOLE, rows)

    def _normalized(self, key: str, rows: np.ndarray) -> np.ndarray:
        if key not in self.parts:
            return rows
        mean, deviation = (np.reshape(values, rows.shape[1:]) for values in self.parts[key])
        return np.asarray(np.clip((rows - mean) / deviation, -self.clip, self.clip), np.float32)


def read_statistics(path: Path) -> Statistics:
    try:
        if not path.is_file() or path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is not a file of at most {MAX_BYTES:,} bytes")
        saved = read_pickle(path.read_bytes()).state
        moments = saved["obs_rms"] if saved["norm_obs"] else {}
        moments = moments if type(moments) is dict else {WHOLE: moments}
        parts = {}
        for key, running in moments.items():
            mean, variance = (as_array(running.state[name]).ravel() for name in ("mean", "var"))
            if not (np.isfinite(mean + variance).all() and (variance + as_array(saved["epsilon"]) > 0).all()):
                raise ValueError("its statistics are not finite")
            parts[key] = mean.tolist(), np.sqrt(variance + as_array(saved["epsilon"])).tolist()
        return Statistics(parts, float(as_array(saved["clip_obs"])))
    except _MALFORMED as error:
        raise ValueError(f"{path} is not a saved VecNormalize ({error})") from error


def find_statistics(archive: Archive, given: str | None) -> Statistics | None:
    """Those that the zip was trained under, if any. Raises ValueError if it was and they are missing."""
    if given is not None:
        return None if given.lower() in ("off", "false") else read_statistics(Path(given))
    if archive.is_ours:
        stored = archive.member(STATISTICS)
        return None if stored is None else msgspec.json.decode(stored, type=Statistics)
    try:
        raw, seen = (_observations(archive.data[name]) for name in ("_last_original_obs", "_last_obs"))
    except _MALFORMED:  # it never learned, or is on-policy and had no VecNormalize
        return None
    candidates = {}
    for path in _pickles_beside(archive.path):
        with contextlib.suppress(ValueError):
            (statistics := read_statistics(path))(raw)  # which raises unless its shapes fit
            candidates[path] = statistics
    is_on_policy = archive.algorithm in ("PPO", "A2C")
    if not is_on_policy and _distance(raw, seen) == 0:
        return None
    if found := _sole_or_matching(candidates, seen) if is_on_policy else _nearest(candidates, raw, seen):
        log.warning("%s: it plays with the VecNormalize statistics in %s.", archive.path, found)
        return candidates[found]
    # An off-policy zip without VecNormalize has the observation before the last in place of the raw one.
    if is_on_policy or _is_foreign(seen, raw, Recorded(archive.data["observation_space"])):
        raise ValueError(
            "it was trained under VecNormalize, and no file beside it is clearly the one with those statistics. Name "
            "the one that VecNormalize.save wrote with --set vec_normalize=FILE, or with norm_obs=False, say off"
        )
    log.warning(
        "%s: it does not record whether it was trained under VecNormalize, and nothing shows that it was "
        "(if so, use --set vec_normalize=FILE).",
        archive.path,
    )
    return None


def _distance(rows: Rows, seen: Rows) -> float:
    keys = [key for key in seen if key in rows and seen[key].dtype.kind == "f"]
    return max((float(np.abs(rows[key].ravel() - seen[key].ravel()).max()) for key in keys), default=0)


def _nearest(candidates: dict[Path, Statistics], raw: Rows, seen: Rows) -> Path | None:
    """An off-policy zip keeps its last observation both raw and as the policy saw it, which tests any candidate."""
    errors = {path: _distance(statistics(raw), seen) for path, statistics in candidates.items()}
    best = min(errors, key=errors.__getitem__, default=None)
    return best if best and errors[best] < min(TOLERANCE, _distance(raw, seen) / 2) else None


def _sole_or_matching(candidates: dict[Path, Statistics], seen: Rows) -> Path | None:
    """An on-policy zip's raw observation is its first. The last is in the statistics that were saved with it."""
    for path, statistics in candidates.items():
        with contextlib.suppress(*_MALFORMED):
            if _distance(statistics(_rows(read_pickle(path.read_bytes()).state["old_obs"])), seen) < 1e-4:
                return path
    return next(iter(candidates)) if len(candidates) == 1 else None


def _observations(field: dict[str, Any]) -> Rows:
    return _rows(read_pickle(base64.b64decode(field[":serialized:"])))


def _rows(saved: Any) -> Rows:
    return {key: as_array(part) for key, part in (saved or {WHOLE: saved}).items()}


def _pickles_beside(path: Path) -> Iterator[Path]:
    """Where SB3's guide and callbacks put them, and then RL Zoo."""
    for pattern in ("*.pkl", "*/vecnormalize.pkl"):
        yield from sorted(path.parent.glob(pattern))


def _is_foreign(seen: dict[str, np.ndarray], raw: dict[str, np.ndarray], space: Recorded) -> bool:
    """Whether the policy saw something that the environment cannot have given."""
    if any(seen[key].dtype != raw[key].dtype for key in seen.keys() & raw.keys()):
        return True
    if space.kind != "Box" or seen[WHOLE][0].size != len(space.numbers("low")):
        return False

    def is_inside(rows: np.ndarray) -> bool:
        flat = rows.reshape(len(rows), -1)
        return bool(np.all((space.numbers("low") - 1e-4 <= flat) & (flat <= space.numbers("high") + 1e-4)))

    return is_inside(raw[WHOLE]) and not is_inside(seen[WHOLE])

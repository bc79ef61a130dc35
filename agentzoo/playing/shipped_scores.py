"""The shipped weights' recorded scores, and playing them again to check those."""

import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import msgspec

from agentzoo.errors import ZooError
from agentzoo.files import read_json
from agentzoo.playing.act import act
from agentzoo.playing.result import Result
from agentzoo.playing.setup import without_notes
from agentzoo.registry.agents import install_command
from agentzoo.registry.presets import Preset

#: Beside the weights: for each "AGENT ENV", a `Score`.
SCORES_FILE = "scores.json"
#: How many standard errors apart two honest means may lie. One pair in 2,000 goes further by chance.
TOLERANCE = 3.5
#: A check plays this share of the recorded episodes, on seeds after theirs.
SHARE = 0.25


class Score(msgspec.Struct):
    """What `act` gave on episodes `seed` and onwards."""

    mean: float
    std: float
    episodes: int
    seed: int


def recorded_score(preset: Preset) -> Score | None:
    file = Path(preset.weights or "").with_name(SCORES_FILE)
    scores: dict[str, Score] = read_json(file, dict[str, Score], "scores") if file.is_file() else {}
    return scores.get(f"{preset.agent} {preset.env}")


def play_preset(preset: Preset, episodes: int, seed: int, agent: str | None = None, **options: Any) -> Result:
    with preset.stand_in() as env_args:
        return act(preset.env, agent or preset.agent, episodes=episodes, seed=seed, env_args=env_args, **options)


def check_scores(presets: list[Preset], on_progress: Callable[[float, str], None]) -> Iterator[Result]:
    """`status` is ok, failed, skipped (an extra is missing) or unscored (it plays, but has no recorded score)."""
    for number, preset in enumerate(presets):
        on_progress(number / len(presets), f"{preset.agent} on {preset.env}")
        row = Result(agent=preset.agent, env=preset.env, recorded=None, played=None, margin=None, note=None)
        try:
            with without_notes():
                row.update(_check(preset))
        except ZooError as error:
            lacking = install_command(preset.agent) or "pip install" in str(error)
            row.update(status="skipped" if lacking else "failed", note=str(error))
        yield row


def _check(preset: Preset) -> dict[str, Any]:
    score = recorded_score(preset)
    if score is None:
        return {"status": "unscored", "played": play_preset(preset, 1, 0).mean_return}
    played = play_preset(preset, max(2, math.ceil(SHARE * score.episodes)), score.seed + score.episodes)
    # The larger spread, because a rare failure may show in only one of the samples.
    error = max(score.std, played.std_return) * math.sqrt(1 / score.episodes + 1 / played.episodes)
    margin = TOLERANCE * error + 1e-6 * abs(score.mean)
    status = "ok" if abs(played.mean_return - score.mean) <= margin else "failed"
    return {"status": status, "recorded": score.mean, "played": played.mean_return, "margin": margin}

"""Playing a little for a report: a run's best model, or a recording's first episode.

A report opens other people's files, so nothing in them may name code to import, a path or an address.
"""

import contextlib
import io
import itertools
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from agentzoo.agent import Origin
from agentzoo.errors import UsageError, ZooError
from agentzoo.games.spaces import parse_actions
from agentzoo.playing.act import act
from agentzoo.playing.compare import find_model
from agentzoo.playing.setup import recorded_form, without_notes
from agentzoo.registry.agents import agent_class
from agentzoo.registry.environments import Environment, resolve, runs_code
from agentzoo.reporting.sources import Recording, TrainingRun, read_recording
from agentzoo.sharing import Arguments, ask_again
from agentzoo.viewing.frames import as_picture
from agentzoo.viewing.live import DEFAULT_FPS, picture_mode
from agentzoo.viewing.video import filming

#: A longer episode is shown in every n-th frame. An environment whose frames are charts gets fewer.
MOST_FRAMES, MOST_CHARTS = 300, 30
PLAYING_SECONDS, MOST_EPISODES = 15, 100


@dataclass
class Replay:
    #: The last frame as a PNG. Where the environment draws a chart, it is that of the whole episode.
    picture: bytes
    video: bytes | None
    steps: int


def allowed_environment(origin: Origin, env: str | None, env_args: Mapping[str, Any]) -> Environment:
    if origin.env is None:
        raise UsageError("Nothing says which environment it was: its .meta.json file is missing.")
    given = resolve(env) if env else None
    if not (given and given.id == origin.env):
        try:
            given = resolve("" if runs_code(origin.env) else origin.env)
        except UsageError:
            raise UsageError(f"{origin.env} is not registered. If a file or a module defines it, add --env.") from None
    declared = Arguments(given)
    if given.nondeterministic:
        raise UsageError(f"{origin.env} does not repeat itself, so a report leaves it alone.")
    kept, needed = declared.kept(origin.env_args), [*declared.withheld(origin.env_args), *origin.withheld_args]
    ask_again("It had", [name for name in dict.fromkeys(needed) if name not in env_args])
    return Environment(given, kept | {name: env_args[name] for name in env_args.keys() & {*origin.env_args, *needed}})


def play_best(run: TrainingRun, environment: Environment, episodes: int | None) -> Recording:
    """Without a number of episodes, a first one shows how many there is time for."""
    model = find_model(run.path)
    if (origin := agent_class(run.plan.agent).read_origin(model, {})) and origin.updates == 0:
        raise ZooError(f"{model.name} was saved before the first update, so it is untrained.")
    with tempfile.TemporaryDirectory() as scratch, without_notes():
        stats = Path(scratch, "steps.csv")
        given: dict[str, Any] = {"weights": model, "env_args": environment.args, "force": True}
        seconds = act(environment.id, run.plan.agent, episodes=episodes or 1, stats=stats, **given).seconds
        if episodes is None and (count := min(int(PLAYING_SECONDS / seconds), MOST_EPISODES)) > 1:
            act(environment.id, run.plan.agent, episodes=count, stats=stats, **given)
        return read_recording(stats)


def replay(recording: Recording, environment: Environment, with_video: bool) -> Replay:
    """Take the first episode's actions again, from its seed."""
    from PIL import Image

    environment = Environment(recorded_form(environment.spec, recording.origin, environment.args), environment.args)
    with contextlib.ExitStack() as stack:
        env = stack.enter_context(environment.make(render_mode=picture_mode(environment)))
        actions = parse_actions(env.action_space, list(itertools.chain(*recording.first_actions)))
        film = Path(stack.enter_context(tempfile.TemporaryDirectory()), "replay.mp4")
        stride = -(-(len(actions) + 1) // (MOST_CHARTS if env.metadata.get("draws_chart") else MOST_FRAMES))
        fps = env.metadata.get("render_fps") or DEFAULT_FPS
        with filming(film, max(fps / stride, min(fps, 15))) if with_video else contextlib.nullcontext() as add:
            env.reset(seed=recording.origin.seed or 0)
            for step, action in enumerate(actions):
                if add and step % stride == 0:
                    add(env.render())
                if any(env.step(action)[2:4]) and step + 1 < len(actions):
                    raise ZooError("The episode did not go as it was recorded.")
            last: np.ndarray = as_picture(env.render())
            if add:
                add(last)
        Image.fromarray(last).save(picture := io.BytesIO(), "PNG")
        return Replay(picture.getvalue(), film.read_bytes() if with_video else None, len(actions))

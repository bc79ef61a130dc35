"""Gymnasium environments over hosted simulators."""

from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from agentzoo import UsageError
from agentzoo_bridge.hosts import ChildProcess, ThisProcess
from agentzoo_bridge.simulators.nes import BUTTONS

TIMEOUT = 60
RAM_BYTES = 0x800
PAD = "none,a,b,up,down,left,right,left+a,right+a,left+b,right+b"


class HostedEnv(gymnasium.Env[Any, Any]):
    metadata: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 30}

    def __init__(self, host: ChildProcess | ThisProcess, render_mode: str | None = None):
        self.host, self.render_mode = host, render_mode
        self.observation_space, self.action_space = map(_space, host.spaces)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        small = seed is not None and seed < 1 << 32  # old generators take no more
        observation, info = self.host.call("reset", seed if small else int(self.np_random.integers(1 << 32)))
        return _conform(self.observation_space, observation), info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation, *outcome = self.host.call("step", _conform(self.action_space, action))
        return (_conform(self.observation_space, observation), *outcome)

    def render(self) -> Any:
        return self.host.call("render") if self.render_mode else None

    def close(self) -> None:
        self.host.close()


class LegacyGymEnv(HostedEnv):
    """An environment of the legacy gym package, in this process. Arguments go to the original.

    If its package needs older dependencies than these, use gym/Legacy-v0.
    """

    metadata = {**HostedEnv.metadata, "code_args": ["name"]}

    def __init__(self, name: str, render_mode: str | None = None, **arguments: Any):
        super().__init__(ThisProcess(name=name, arguments=arguments, rendering=bool(render_mode)), render_mode)


class BridgedGymEnv(HostedEnv):
    """Any legacy gym environment, in a child process under a Python of your choice.

    ## Arguments
    - `name`: the legacy id, or `module:Id` if a package has to be imported to register it.
    - `python`: the interpreter that has gym and that package; by default this one.
    - `timeout`: seconds to wait for each answer.

    Other arguments go to the original.
    """

    metadata = {**HostedEnv.metadata, "code_args": ["name", "python"], "costly_copies": True}

    def __init__(
        self,
        name: str,
        python: str | None = None,
        timeout: float = TIMEOUT,
        render_mode: str | None = None,
        **arguments: Any,
    ):
        given = {"name": name, "arguments": arguments, "rendering": bool(render_mode)}
        super().__init__(ChildProcess("legacy_gym", python, timeout, given), render_mode)


class NESEnv(HostedEnv):
    """Your own NES ROM, run by nes-py in a child process.

    ## Observation Space
    The screen in 84×84 grey, the brighter of the last two of `frame_skip` frames. The presets stack four.

    ## Action Space
    `actions`: button combinations of a, b, select, start, up, down, left, right and none, such as `none,right+a`.

    ## Rewards
    The rise of the score, which is read from the RAM: `score` is the address of its byte, or those of its digits
    in base `score_base`, most significant first. With no `score`, every reward is 0.

    ## Starting State
    Start is pressed `press_start` times, a second apart. Each episode begins up to `noop_max` frames after that.

    ## Episode End
    The episode terminates when the byte at the address `lives` falls.
    """

    metadata = {
        **HostedEnv.metadata,
        "render_fps": 15,
        "metrics": ["score"],
        "harmless_args": ["actions", "score", "score_base", "lives", "press_start", "frame_skip", "noop_max"],
        "code_args": ["python"],
        "costly_copies": True,
    }

    def __init__(
        self,
        rom: str,
        actions: str = PAD,
        score: Any = (),
        score_base: int = 256,
        lives: int | None = None,
        press_start: int = 1,
        frame_skip: int = 4,
        noop_max: int = 30,
        python: str | None = None,
        timeout: float = TIMEOUT,
        render_mode: str | None = None,
    ):
        if not Path(str(rom)).is_file():
            raise UsageError(f"There is no ROM file {rom}.")
        names = str(actions).lower().replace(" ", "").split(",")
        for button in {button for name in names for button in name.split("+")} - BUTTONS.keys():
            raise UsageError(f"{button!r} is not one of the buttons {', '.join(BUTTONS)}.")
        digits = list(score) if isinstance(score, list | tuple) else [score]
        counts = {"press_start": press_start, "frame_skip": frame_skip, "noop_max": noop_max, "score_base": score_base}
        limits = [(name, value, int(name in ("frame_skip", "score_base")), 1000) for name, value in counts.items()]
        limits += [("An address in the RAM", address, 0, RAM_BYTES - 1) for address in (*digits, lives or 0)]
        for name, value, least, most in limits:
            if not (isinstance(value, int) and least <= value <= most):
                raise UsageError(f"{name} must be a whole number from {least} to {most}, not {value!r}.")
        given = {"rom": str(rom), "actions": names, "score": digits, "lives": lives, **counts}
        super().__init__(ChildProcess("nes", python, timeout, given), render_mode)


class UnityEnv(HostedEnv):
    """One agent of a Unity ML-Agents build. The scene's other agents get zero actions.

    ## Observation Space
    The behaviour's sensor, or a Tuple of several.

    ## Action Space
    Discrete or MultiDiscrete with masks, a Box, or a Tuple of both.

    ## Episode End
    A terminal step terminates, or truncates if Unity marks it as interrupted.
    The metric `won` counts terminations whose last reward is above `win_reward`.

    ## Arguments
    - `build`: the executable. `python`: an interpreter that has mlagents-envs (Python 3.10.1 to 3.10.12).
    - `behavior`: needed if there are several. `graphics`: show the window, which cameras need too.
    - `seed`: Unity takes one only at launch. `time_scale`: the speed of the game's clock.
    - `timeout`: seconds to wait for each answer.
    """

    metadata = {
        "render_modes": [],
        "metrics": ["won"],
        "harmless_args": ["behavior", "win_reward"],
        "code_args": ["build", "python"],
        "costly_copies": True,
    }

    def __init__(
        self,
        build: str,
        python: str,
        behavior: str | None = None,
        graphics: bool = False,
        seed: int = 0,
        time_scale: float = 20.0,
        win_reward: float = 0.0,
        timeout: float = TIMEOUT,
    ):
        given = {"build": str(Path(build).absolute()), "behavior": behavior, "graphics": graphics, "seed": seed}
        tuning = {"time_scale": time_scale, "win_reward": win_reward}
        super().__init__(ChildProcess("unity", python, timeout, given | tuning))


def _space(description: list[Any]) -> gymnasium.Space[Any]:
    kind, *arguments = description
    if kind == "Tuple":
        return spaces.Tuple(map(_space, arguments[0]))
    if kind == "Dict":
        return spaces.Dict({key: _space(part) for key, part in arguments[0].items()})
    if kind == "Discrete":
        return spaces.Discrete(arguments[0], start=arguments[2] if arguments[2:] else 0)
    return {"Box": spaces.Box, "MultiDiscrete": spaces.MultiDiscrete, "MultiBinary": spaces.MultiBinary}[kind](
        *arguments
    )


def _conform(space: gymnasium.Space[Any], value: Any) -> Any:
    """The value in the types that its space declares, which old environments and JSON do not keep to."""
    if isinstance(space, spaces.Tuple):
        return tuple(map(_conform, space.spaces, value, strict=False))
    if isinstance(space, spaces.Dict):
        return {key: _conform(part, value[key]) for key, part in space.spaces.items()}
    return int(value) if isinstance(space, spaces.Discrete) else np.array(value, space.dtype)

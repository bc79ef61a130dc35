"""car-live-v0: a real car under a camera."""

import logging
import time
from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np

from agentzoo import UsageError, ZooError
from agentzoo.games import require_number
from agentzoo_car import protocol, rules
from agentzoo_car.link import Link

log = logging.getLogger("agentzoo")

#: Frames that may still show the car as it was before an episode's start.
SETTLING_FRAMES = 5
#: A car that vanishes beyond this radius has left the picture, which ends just outside the arena.
EDGE = 0.9


class LiveCar(gymnasium.Env[Any, Any]):
    """car-v0 on a real car. A step sends a command and waits for the camera's next frame.

    From the first reset it listens for a camera that sends JPEGs back to back, and for a car that takes one code on
    each line. `agentzoo-simulated-car` plays both. The car is sent stop when its markers are lost, it leaves the
    arena, no frame or no command comes for `stall` seconds, a connection drops, or the program ends.

    ## Arguments
    - `host`, `camera_port`, `command_port`: where to listen.
    - `front`, `rear`: the markers' colours. `arena_radius`: in pixels, with the picture scaled to 720 wide.
    - `steering`: the codes for left, centre and right. `throttle`: for forward, stop and reverse.
    - `start_radius`: a reset waits until the car is this far from the centre; 0 starts wherever it stands.
    - `stall`, `patience`: the seconds after which the car is stopped, and after which waiting ends in an error.
    """

    metadata = {
        "render_modes": ["rgb_array"],
        "render_fps": 30,
        "metrics": rules.METRICS,
        "always_ends": True,
        "costly_copies": True,
        "needs_hardware": True,
    }

    def __init__(
        self,
        host: str = protocol.HOST,
        camera_port: int = protocol.CAMERA_PORT,
        command_port: int = protocol.COMMAND_PORT,
        front: str = protocol.FRONT,
        rear: str = protocol.REAR,
        arena_radius: float = 350,
        steering: str | Sequence[str] = ",".join(protocol.STEERING),
        throttle: str | Sequence[str] = ",".join(protocol.THROTTLE),
        start_radius: float = 0.28,
        stall: float = 0.5,
        patience: float = 60.0,
        render_mode: str | None = None,
    ):
        for name, port in {"camera_port": camera_port, "command_port": command_port}.items():
            require_number(name, port, 1, 65535, whole=True)
        require_number("arena_radius", arena_radius, 10, 2000)
        require_number("start_radius", start_radius, 0, rules.FARTHEST_START)
        require_number("stall", stall, 0.01, 10)
        require_number("patience", patience, 0.01, 10**6)
        if not str(host).strip():
            raise UsageError("host is empty: give 127.0.0.1, or this computer's address on the car's network.")
        self._address, self._colours = (str(host), (camera_port, command_port)), (front, rear)
        self._steering, self._throttle = _codes("steering", steering), _codes("throttle", throttle)
        self._arena_radius, self._start_radius = arena_radius, start_radius
        self._stall, self._patience, self.render_mode = stall, patience, render_mode
        self.observation_space, self.action_space = rules.make_spaces()
        self._link: Link | None = None
        self._picture: np.ndarray | None = None
        self._pose, self._steps, self._over = np.zeros(3), 0, True

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        from agentzoo_car import vision

        super().reset(seed=seed)
        self._hues = (vision.hue_of(self._colours[0]), vision.hue_of(self._colours[1]))
        if self._link is None:
            self._link = Link(*self._address, self._throttle[1], self._stall)
            log.warning(
                "Listening on %s for the camera (port %d) and the car (port %d).", self._address[0], *self._link.ports
            )
        self._see(may_vanish=True)  # only to wait for both connections
        self._link.send([self._throttle[1]] * protocol.STOPS_BETWEEN_EPISODES)
        wanted = f"the car between {self._start_radius:g} and {EDGE:g} of the arena's radius from its centre"
        deadline, frames = time.monotonic() + self._patience, 0
        while True:
            self._see()
            frames += 1
            if frames > SETTLING_FRAMES and self._start_radius <= rules.radii(self._pose) <= EDGE:
                break
            if frames == 4 * SETTLING_FRAMES:
                log.warning("Put %s.", wanted)
            if time.monotonic() > deadline:
                raise ZooError(f"Waited {self._patience:g} s (patience) for someone to put {wanted}.")
        self._steps, self._over = 0, False
        return rules.observe(self._pose), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self._over or self._link is None:
            raise UsageError("The episode is over, and the car stays still until the next reset.")
        if action not in self.action_space:
            self._link.stop()
            raise UsageError(f"{action!r} is not an action of {self.action_space}.")
        throttle, steer = rules.CONTROLS[action].tolist()
        before = rules.radii(self._pose)
        self._link.send(protocol.spell(throttle, steer, self._steering, self._throttle), moving=throttle != 0)
        is_seen = self._see(may_vanish=bool(before > EDGE))
        radius, self._steps = rules.radii(self._pose) if is_seen else np.array(np.inf), self._steps + 1
        left = bool(radius > 1)
        self._over = left or self._steps == rules.STEPS
        if self._over:
            self._link.stop()
        info = {name: bool(value) for name, value in rules.metrics(radius).items()} if self._over else {}
        return rules.observe(self._pose), float(rules.rewards(before, radius)), left, self._over and not left, info

    def render(self) -> Any:
        return None if self._picture is None else self._picture[:, :, ::-1].copy()

    def close(self) -> None:
        link, self._link = self._link, None
        if link:
            link.close()

    def _see(self, may_vanish: bool = False) -> bool:
        """Take the pose from the newest frame, and say whether it had one. While we wait, the car stands still."""
        from agentzoo_car import vision

        link, deadline, stopped = self._link, time.monotonic() + self._patience, False
        assert link is not None
        trouble = "the camera sent no whole frame"
        while time.monotonic() < deadline:
            frame = link.take_frame(self._stall)
            if frame is None or (picture := vision.decode(frame)) is None:
                continue  # one bad frame is no reason to brake; the link does so if they go on
            self._picture, pose = picture, vision.find_pose(picture, self._hues, self._arena_radius)
            if (pose is not None or may_vanish) and not link.missing():
                self._pose = self._pose if pose is None else pose
                return pose is not None
            trouble = f"the {self._colours[0]} and {self._colours[1]} markers were not in the picture"
            if not stopped:
                link.stop()
                stopped = True
        link.stop()
        if missing := link.missing():
            trouble = f"nothing was connected as the {' or the '.join(missing)}"
        raise ZooError(f"For {self._patience:g} s (patience), {trouble}.")


def _codes(name: str, given: str | Sequence[str]) -> tuple[str, ...]:
    codes = tuple(str(code).strip() for code in (given if isinstance(given, list | tuple) else str(given).split(",")))
    if len(codes) != 3 or not all(code and code.isprintable() for code in codes):
        raise UsageError(f"{name} needs three codes with commas between them, not {given!r}.")
    return codes

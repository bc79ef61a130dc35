"""`agentzoo-simulated-car`: a car and its camera, speaking to car-live-v0 over real sockets."""

import collections
import contextlib
import io
import socket
import threading
import time
from collections.abc import Iterator
from typing import Any

import click
import numpy as np
from PIL import Image, ImageDraw

from agentzoo_car import protocol, rules

SIDE, ARENA_RADIUS = 720, 350
#: In pixels: a marker's radius, and how far each is from the car's middle.
MARKER, HALF_LENGTH = 9, 16
ONLY = np.zeros(1, np.int64)


def photograph(pose: np.ndarray | None) -> bytes:
    """The arena from above as a JPEG, with a parked rival; without a pose, the car is hidden."""
    picture = Image.new("RGB", (SIDE, SIDE), "#77726a")
    pen, middle = ImageDraw.Draw(picture), (SIDE - 1) / 2
    pen.circle((middle, middle), ARENA_RADIUS, "#d8d2c4", "#303030", 3)
    for shown, colours in ((np.array([0.85, 0.85, 0.7]), ("#2040e0", "#f0e020")), (pose, ("#e02020", "#20b030"))):
        if shown is not None:
            centre = middle + ARENA_RADIUS * shown[:2] * (1, -1)
            ahead = HALF_LENGTH * np.array([np.cos(shown[2]), -np.sin(shown[2])])
            pen.line([tuple(centre - 1.8 * ahead), tuple(centre + 1.8 * ahead)], "#202020", 3 * MARKER)
            for place, colour in zip((centre + ahead, centre - ahead), colours, strict=True):
                pen.circle(tuple(place), MARKER, colour)
    picture.save(jpeg := io.BytesIO(), "JPEG", quality=80)
    return jpeg.getvalue()


class SimulatedCar:
    """It moves one step of car-v0 for each frame, by the last command that it got. Frames are `lag` steps old."""

    def __init__(
        self,
        host: str = protocol.HOST,
        ports: tuple[int, int] = (protocol.CAMERA_PORT, protocol.COMMAND_PORT),
        fps: float = 15,
        lag: int = 1,
        seed: int = 0,
    ):
        self._host, self._ports, self._fps = host, ports, fps
        self._poses, self._streams = np.zeros((1, 3)), np.array([[seed, 0]])
        self._seen: collections.deque[np.ndarray] = collections.deque(maxlen=lag + 1)
        self._controls, self._stops = np.zeros((1, 2), np.int64), 0
        self.finished = threading.Event()
        rules.place(self._poses, self._streams, ONLY)

    def run(self) -> None:
        """Connects, and connects again whenever the other side goes away, until `finished` is set."""
        while not self.finished.is_set():
            with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
                self._serve(*(stack.enter_context(socket.create_connection((self._host, p), 5)) for p in self._ports))
            self._controls[:] = 0
            self.finished.wait(0.1)

    def _serve(self, camera: socket.socket, commands: socket.socket) -> None:
        camera.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        commands.setblocking(False)
        unread = b""
        while not self.finished.wait(1 / self._fps - time.monotonic() % (1 / self._fps)):
            with contextlib.suppress(BlockingIOError):
                if not (data := commands.recv(1 << 16)):
                    return
                *codes, unread = (unread + data).split(b"\n")
                for code in codes:
                    self._obey(code.decode("ascii", "replace"))
            rules.drive(self._poses, self._streams, ONLY, self._controls)
            self._seen.append(self._poses[0].copy())
            camera.sendall(photograph(self._seen[0]))

    def _obey(self, code: str) -> None:
        for column, codes in enumerate((protocol.THROTTLE, protocol.STEERING)):
            if code in codes:
                self._controls[0, column] = 1 - codes.index(code)
        self._stops = self._stops + 1 if code == protocol.THROTTLE[1] else 0
        if self._stops == protocol.STOPS_BETWEEN_EPISODES:
            rules.place(self._poses, self._streams, ONLY)


def free_ports() -> dict[str, int]:
    """As arguments of car-live-v0."""
    with socket.create_server((protocol.HOST, 0)) as camera, socket.create_server((protocol.HOST, 0)) as commands:
        return {"camera_port": camera.getsockname()[1], "command_port": commands.getsockname()[1]}


@contextlib.contextmanager
def driving(fps: float = 30, lag: int = 1, seed: int = 0) -> Iterator[dict[str, Any]]:
    """A simulated car on a thread of this process. Yields the arguments with which car-live-v0 meets it."""
    ports = free_ports()
    car = SimulatedCar(protocol.HOST, (ports["camera_port"], ports["command_port"]), fps, lag, seed)
    thread = threading.Thread(target=car.run, daemon=True)
    thread.start()
    try:
        yield ports
    finally:
        car.finished.set()
        thread.join()


@click.command(context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.option("--host", default=protocol.HOST, help="Where car-live-v0 listens.")
@click.option("--camera-port", default=protocol.CAMERA_PORT, type=click.IntRange(1, 65535))
@click.option("--command-port", default=protocol.COMMAND_PORT, type=click.IntRange(1, 65535))
@click.option("--fps", default=15.0, type=click.FloatRange(0.1, 1000), help="Frames, and steps, a second.")
@click.option("--lag", default=1, type=click.IntRange(0, 100), help="How many steps old each frame is.")
@click.option("--seed", default=0, type=click.IntRange(0, 1 << 62))
def main(host: str, camera_port: int, command_port: int, fps: float, lag: int, seed: int) -> None:
    """Be the car and the camera for car-live-v0, until Ctrl-C."""
    click.echo(f"Driving for car-live-v0 at {host}, whenever it listens. Ctrl-C ends this.", err=True)
    with contextlib.suppress(KeyboardInterrupt):
        SimulatedCar(host, (camera_port, command_port), fps, lag, seed).run()

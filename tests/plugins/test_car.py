"""The simulated car, and the live one against a car and camera that the tests play on loopback."""

import contextlib
import io
import math
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import agentzoo
from agentzoo_car import jpeg_stream, vision
from agentzoo_car.simulated import driving, free_ports, photograph

STOP, FORWARD, LEFT, BACK_RIGHT = 0, 1, 2, 6
START = np.array([0.5, 0.0, 1.0])


@pytest.mark.parametrize("action, way, turn", [(1, 1, 0), (2, 1, 1), (3, 1, -1), (4, -1, 0), (5, -1, -1), (6, -1, 1)])
def test_the_car_drives_arcs_of_the_stated_size(action, way, turn):
    envs = gymnasium.make_vec("car-v0", 500)
    before = envs.reset(seed=0)[0]
    assert 0.3 <= before[:, 2].min() < 0.32 and 0.78 < before[:, 2].max() <= 0.8
    after, rewards, *_ = envs.step(np.full(500, action))
    (start, facing), (end, turned) = (
        (seen[:, 2] * np.exp(1j * np.pi * seen[:, 0]), np.pi * seen[:, 1]) for seen in (before, after)
    )
    moved = ((end - start) * np.exp(-1j * facing)).real * way
    assert 0.0355 < moved.min() < 0.037 and 0.043 < moved.max() < 0.0441
    assert np.angle(np.exp(1j * (turned - facing))).mean() == pytest.approx(turn * 0.04 / 0.3, abs=0.002)
    np.testing.assert_allclose(rewards, 100 * (before[:, 2] - after[:, 2]), atol=1e-4)


def test_leaving_terminates_and_lag_delays_only_what_is_seen():
    prompt, late = (gymnasium.make("car-v0", lag=lag) for lag in (0, 1))
    seen, over = prompt.reset(seed=3)[0], False
    late.reset(seed=3)
    while not over:
        assert np.array_equal(late.step(FORWARD)[0], seen)
        seen, reward, over, _, info = prompt.step(FORWARD)
    assert (reward, info) == (-10, {"arrived": False, "left_arena": True})


def test_the_shipped_dqn_arrives_in_simulation_and_through_the_camera():
    assert agentzoo.act("car-v0", "dqn", episodes=500).metrics["arrived"] >= 0.98
    with driving(fps=50) as ports:
        assert agentzoo.act("car-live-v0", "dqn", env_args=ports | {"stall": 5}).mean_return > 15


@given(x=st.floats(-0.7, 0.7), y=st.floats(-0.7, 0.7), heading=st.floats(-3.1, 3.1), side=st.sampled_from([480, 720]))
def test_the_pose_is_read_back_from_the_picture_despite_the_rival(x, y, heading, side):
    Image.open(io.BytesIO(photograph(np.array([x, y, heading])))).resize((side, side)).save(
        sent := io.BytesIO(), "JPEG"
    )
    pose = vision.find_pose(vision.decode(sent.getvalue()), (0, 120), 350)
    assert math.dist(pose[:2], (x, y)) < 0.006 and abs(np.angle(np.exp(1j * (pose[2] - heading)))) < 0.08


def small_jpeg(seed, **options):
    noise = np.random.default_rng(seed).integers(256, size=(16, 16, 3), dtype=np.uint8)
    Image.fromarray(noise).save(jpeg := io.BytesIO(), "JPEG", **options)
    return jpeg.getvalue()


@given(piece=st.integers(1, 300), cut=st.integers(0, 700), junk=st.binary(max_size=20))
def test_split_frames_come_whole_and_a_cut_one_costs_little(piece, cut, junk):
    thumbnailed = small_jpeg(1, exif=b"Exif\0\0" + small_jpeg(9))
    frames = [small_jpeg(0), thumbnailed, small_jpeg(2, progressive=True), *map(small_jpeg, (3, 4, 5))]
    data = b"".join([junk.replace(b"\xff", b""), *frames[:3], small_jpeg(8)[:cut], *frames[3:]])
    stream = jpeg_stream.JpegStream()
    got = list(filter(None, (stream.feed(data[start : start + piece]) for start in range(0, len(data), piece))))
    assert got[:3] == frames[:3] and (got[-2:] == frames[-2:] or len(stream.buffer) > len(frames[-1]) and cut < 630)


def test_the_buffer_is_bounded_and_only_the_newest_frame_counts():
    stream, huge = jpeg_stream.JpegStream(), small_jpeg(0).replace(b"\x08\x00\x10\x00\x10", b"\x08\x7f\x00\x7f\x00")
    assert stream.feed(small_jpeg(0) + small_jpeg(1) + huge + small_jpeg(2)[:-2]) == small_jpeg(1)
    for _ in range(10):
        assert stream.feed(bytes(1 << 20)) is None and len(stream.buffer) <= jpeg_stream.MAX_BYTES
    assert stream.feed(small_jpeg(3)) == small_jpeg(3)


class Rig:
    """The far ends of the two connections."""

    def __init__(self, ports):
        self.ports = ports
        self.camera, self.car = self.connect("camera_port"), self.connect("command_port")
        self.lines = self.car.makefile()

    def connect(self, port):
        for _ in range(600):
            with contextlib.suppress(ConnectionRefusedError):
                return socket.create_connection(("127.0.0.1", self.ports[port]), 20)
            time.sleep(0.05)
        raise TimeoutError

    def show(self, pose):
        self.camera.sendall(photograph(pose))

    def film(self, pose, until):
        while not until():
            self.show(pose)
            time.sleep(0.01)

    def hear(self, count):
        return [self.lines.readline().strip() for _ in range(count)]

    def close(self):
        for opened in (self.camera, self.lines, self.car):
            opened.close()


@contextlib.contextmanager
def on_the_road(**arguments):
    """A live environment just after its reset, its rig, and a way to start a step on another thread."""
    ports = free_ports()
    with (
        gymnasium.make("car-live-v0", **ports, **{"stall": 10, "patience": 20} | arguments) as env,
        ThreadPoolExecutor(1) as thread,
    ):
        resetting = thread.submit(env.reset)
        with contextlib.closing(Rig(ports)) as rig:
            rig.film(START, resetting.done)
            assert resetting.result()[0] == pytest.approx([0, 1 / math.pi, 0.5], abs=0.02)
            time.sleep(0.1)
            env.unwrapped._link.take_frame(0)
            env.unwrapped._link.send(["ready"])
            while rig.hear(1) != ["ready"]:
                pass
            yield env, rig, lambda action: thread.submit(env.step, action)


def test_commands_follow_the_protocol_and_corrupt_frames_are_passed_over():
    with on_the_road() as (env, rig, step):
        assert {key.fileobj.getsockname()[0] for key in env.unwrapped._link._selector.get_map().values()} == {
            "127.0.0.1"
        }
        for action, codes in [(LEFT, "S450 T394"), (BACK_RIGHT, "S270 T330 T370 T330"), (STOP, "S360 T370")]:
            stepping = step(action)
            assert rig.hear(len(codes.split())) == codes.split()
            rig.camera.sendall(photograph(-START)[:2000] + b"noise")
            rig.show(START * 0.9)
            assert stepping.result()[0][2] == pytest.approx(0.45, abs=0.01)
        env.close()
        assert rig.hear(2) == ["T370", ""]


@pytest.mark.parametrize("trouble", ["markers lost", "stream stalls", "camera drops"])
def test_the_car_is_stopped_and_goes_on_when_the_picture_is_back(trouble):
    with on_the_road(stall=0.3 if trouble == "stream stalls" else 10) as (_, rig, step):
        stepping = step(FORWARD)
        assert rig.hear(2) == ["S360", "T394"]
        rig.car.settimeout(5)
        {"markers lost": lambda: rig.show(None), "camera drops": rig.camera.close}.get(trouble, lambda: None)()
        assert rig.hear(1) == ["T370"] and not stepping.done()
        if trouble == "camera drops":
            rig.camera = rig.connect("camera_port")
        rig.film(START, stepping.done)
        assert not any(stepping.result()[2:4])


@pytest.mark.parametrize("outside", [(-0.75, 0.75, 0), (1.05, 0, 0)], ids=["in the picture", "out of it"])
def test_the_car_is_stopped_when_it_leaves_the_arena(outside):
    with on_the_road() as (env, rig, step):
        for pose in ((0.95, 0, 0), outside):
            stepping = step(FORWARD)
            assert rig.hear(2) == ["S360", "T394"]
            rig.show(np.array(pose))
            stepping.result()
        assert stepping.result()[1:3] == (-10, True) and rig.hear(1) == ["T370"]
        with pytest.raises(agentzoo.UsageError, match="stays still"):
            env.step(FORWARD)


def test_the_car_is_stopped_when_the_driver_stops_thinking():
    with on_the_road(stall=0.5) as (_, rig, step):
        rig.film(START, step(FORWARD).done)
        assert rig.hear(3) == ["S360", "T394", "T370"]


def test_a_car_that_stays_away_is_named():
    with on_the_road(patience=2) as (_, rig, step):
        rig.lines.close()
        rig.car.close()
        time.sleep(0.2)
        rig.film(START, (stepping := step(FORWARD)).done)
        with pytest.raises(agentzoo.ZooError, match="nothing was connected as the car"):
            stepping.result()


@pytest.mark.parametrize("ending", ["SIGINT", "SIGTERM", "SIGHUP", "an error"])
def test_the_car_is_stopped_however_the_program_ends(ending):
    ports = free_ports()
    # A program inherits the signals that nohup, or a shell's &, has pytest ignore.
    script = (
        "from signal import *; signal(SIGINT, default_int_handler); signal(SIGHUP, SIG_DFL); signal(SIGTERM, SIG_DFL)\n"
    )
    script += f"import agentzoo, gymnasium; env = gymnasium.make('car-live-v0', stall=10, **{ports}); env.reset()\n"
    script += "env.step(1); open('moving', 'w'); input()"
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stderr=subprocess.DEVNULL) as program:
        with contextlib.closing(Rig(ports)) as rig:
            rig.film(START, Path("moving").exists)
            program.stdin.close() if ending == "an error" else program.send_signal(getattr(signal, ending))
            after = rig.lines.read().split("T394")[1].split()
        assert set(after) == {"T370"} and program.wait(5) != 0

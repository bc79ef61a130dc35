"""From a camera's picture to the car's pose."""

import colorsys
import math
from typing import Any

import numpy as np
from PIL import ImageColor

from agentzoo import UsageError, ZooError

try:
    import cv2
except ImportError as error:
    raise ZooError("The camera needs OpenCV: pip install opencv-python-headless (agentzoo's car extra)") from error

#: Pictures are scaled to this width, at which the arena's radius is given.
WIDTH = 720
#: A marker's pixels are within this many degrees of its hue, and at least this vivid and bright, of 255.
HUE_TOLERANCE, LEAST_SATURATION, LEAST_VALUE = 22, 110, 70
LEAST_AREA = 12
#: Markers further apart than this, in arena radii, are not on one car.
LONGEST_CAR = 0.5


def hue_of(colour: str) -> float:
    try:
        hue, saturation, _ = colorsys.rgb_to_hsv(*ImageColor.getrgb(str(colour))[:3])
    except ValueError:
        saturation = 0
    if 255 * saturation < LEAST_SATURATION:
        raise UsageError(f"A marker needs a vivid colour, such as red or #ff8000, not {colour!r}.")
    return 360 * hue


def decode(jpeg: bytes) -> np.ndarray | None:
    """In OpenCV's order, blue first."""
    picture = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)
    if picture is None or picture.shape[1] == WIDTH:
        return picture
    height = min(max(round(picture.shape[0] * WIDTH / picture.shape[1]), 1), 4 * WIDTH)
    return cv2.resize(picture, (WIDTH, height), interpolation=cv2.INTER_AREA)


def find_pose(picture: np.ndarray, hues: tuple[float, float], arena_radius: float) -> np.ndarray | None:
    """From the front and the rear marker's hues. The arena is centred in the picture."""
    hsv = cv2.cvtColor(picture, cv2.COLOR_BGR2HSV)
    front, rear = (_largest_blob(hsv, hue) for hue in hues)
    if front is None or rear is None or math.dist(front, rear) > LONGEST_CAR * arena_radius:
        return None
    centre = (np.array(picture.shape[1::-1]) - 1) / 2
    (x, y), (dx, dy) = ((front + rear) / 2 - centre) / arena_radius, front - rear
    return np.array([x, -y, math.atan2(-dy, dx)])


def _largest_blob(hsv: Any, hue: float) -> np.ndarray | None:
    near = np.abs((2 * np.arange(256) - hue + 180) % 360 - 180) <= HUE_TOLERANCE  # OpenCV halves hues
    least, most = np.array([[0, LEAST_SATURATION, LEAST_VALUE], [255, 255, 255]], np.uint8)
    marked = cv2.LUT(cv2.extractChannel(hsv, 0), near.astype(np.uint8)) & cv2.inRange(hsv, least, most)
    outlines, _ = cv2.findContours(marked, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    largest = max(outlines, key=cv2.contourArea, default=None)
    if largest is None or (moments := cv2.moments(largest))["m00"] < LEAST_AREA:
        return None
    return np.array([moments["m10"], moments["m01"]]) / moments["m00"]

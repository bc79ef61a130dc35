"""Watching play as it happens: boards in the terminal, the rest in a window."""

import contextlib
import os
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import gymnasium

from agentzoo.errors import UsageError, ZooError
from agentzoo.files import atomic, naming
from agentzoo.viewing.frames import as_picture

if TYPE_CHECKING:
    from agentzoo.registry.environments import Environment

Env = gymnasium.Env[Any, Any]
DEFAULT_FPS = 10


class _AfterEachStep(gymnasium.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: Env, show: Callable[[], None]):
        super().__init__(env)
        self._show = show

    def reset(self, **arguments: Any) -> Any:
        outcome = self.env.reset(**arguments)
        self._show()
        return outcome

    def step(self, action: Any) -> Any:
        outcome = self.env.step(action)
        self._show()
        return outcome


class _Pictures(gymnasium.Wrapper[Any, Any, Any, Any]):
    def render(self) -> Any:
        return as_picture(self.env.render())


@contextlib.contextmanager
def watch(environment: Environment) -> Iterator[Env]:
    """An environment that shows itself after each reset and step."""
    modes = environment.metadata.get("render_modes", ())
    if "ansi" in modes:
        with environment.make(render_mode="ansi") as made, _in_terminal(made) as env:
            yield env
    elif "human" in modes or "rgb_array" in modes:
        with _in_window(environment) as env:
            yield env
    else:
        raise UsageError(f"{environment.id} has no way to render itself.")


def picture_mode(environment: Environment) -> str:
    """The render mode that gives pictures or, failing that, text to draw."""
    for mode in ("rgb_array", "ansi"):
        if mode in environment.metadata.get("render_modes", ()):
            return mode
    raise UsageError(f"{environment.id} draws no picture.")


@contextlib.contextmanager
def recording(environment: Environment, picture: Path | None, video: Path | None) -> Iterator[Env]:
    """An environment whose last frame is saved as a PNG, or whose every frame is filmed, or both."""
    from PIL import Image

    from agentzoo.viewing.video import filming

    if picture and picture.suffix.lower() != ".png":
        raise UsageError(f"The picture is a PNG: end its name in .png, not {picture.name}.")
    with environment.make(render_mode=picture_mode(environment)) as env, contextlib.ExitStack() as stack:
        if picture:  # it replaces an old one only when the video, too, has been written
            still = stack.enter_context(atomic(picture))
        if video:
            film = stack.enter_context(contextlib.ExitStack())
            add = film.enter_context(filming(video, env.metadata.get("render_fps") or DEFAULT_FPS))
        try:
            yield _AfterEachStep(env, lambda: add(env.render())) if video else env
        except KeyboardInterrupt:
            if video and not video.exists():  # what was filmed is kept, but replaces nothing
                with contextlib.suppress(ZooError):
                    film.close()
            raise
        if picture:
            with naming(picture, still):
                Image.fromarray(as_picture(env.render())).save(still)


@contextlib.contextmanager
def _in_terminal(env: Env) -> Iterator[Env]:
    """Frames go to standard error, like progress. Away from a terminal they come one after another, unpaced."""
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    console = Console(stderr=True)
    if not console.is_terminal:
        yield _AfterEachStep(env, lambda: console.print(Text.from_ansi(str(env.render()))))
        return
    with Live(console=console, auto_refresh=False, redirect_stdout=False) as live:

        def show() -> None:
            live.update(Text.from_ansi(str(env.render())), refresh=True)
            time.sleep(1 / (env.metadata.get("render_fps") or DEFAULT_FPS))

        yield _AfterEachStep(env, show)


def require_display(name: str) -> None:
    if sys.platform == "linux" and not any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER"))):
        raise ZooError(f"{name} renders in a window, and there is no display: DISPLAY is not set.")
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")


def _in_window(environment: Environment) -> Env:
    require_display(environment.id)
    import pygame

    def stop_if_closed() -> None:
        if pygame.display.get_init() and pygame.event.get(pygame.QUIT):
            raise KeyboardInterrupt

    if "human" in environment.metadata["render_modes"]:
        return _AfterEachStep(environment.make(render_mode="human"), stop_if_closed)
    pictures = _Pictures(environment.make(render_mode="rgb_array"))
    return _AfterEachStep(gymnasium.wrappers.HumanRendering(pictures), stop_if_closed)

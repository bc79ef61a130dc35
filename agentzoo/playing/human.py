"""`play`: a person at the keys."""

import contextlib
import pkgutil
import time
from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np

from agentzoo.errors import UsageError
from agentzoo.games.vectors import MASK, take_step
from agentzoo.playing.setup import load_agent
from agentzoo.registry.environments import Environment, resolve
from agentzoo.viewing.keyboard import Screen, full_screen
from agentzoo.viewing.live import require_display

QUIT = ("q", "escape")
ARROWS = {"w": "up", "s": "down", "a": "left", "d": "right"}


def play(
    env: str,
    agent: str | None,
    weights: str | None,
    seed: int | None,
    fps: float | None,
    settings: Mapping[str, Any],
    env_args: Mapping[str, Any],
) -> None:
    environment = Environment(resolve(env), env_args, role="person")
    if table := environment.metadata.get("table"):
        name = agent or environment.metadata["table_agent"]
        rival = load_agent(name, env, weights, seed=seed, settings=settings, env_args=env_args)
        with full_screen() as screen:
            pkgutil.resolve_name(table)(screen, rival, **env_args)
        return
    if agent or weights or settings:
        raise UsageError(f"{environment.id} has one player, so there is no agent to face. `agentzoo act` runs one.")
    modes = environment.metadata.get("render_modes", ())
    if not {"ansi", "rgb_array"} & set(modes):
        raise UsageError(f"{environment.id} has no way to show itself.")
    with contextlib.closing(environment.make(render_mode="ansi" if "ansi" in modes else "rgb_array")) as made:
        if "ansi" in modes:
            keys = _keys(made)
            with full_screen() as screen:
                _in_terminal(screen, made, keys, seed, fps or made.metadata.get("play_fps"))
        else:
            _in_window(made, seed, fps)


def _keys(env: gymnasium.Env[Any, Any]) -> dict[str, int]:
    """The environment's own keys or, for up to ten actions, the digits."""
    space = env.action_space
    if keys := env.metadata.get("keys"):
        return dict(keys)
    if isinstance(space, gymnasium.spaces.Discrete) and space.n <= 10:
        return {str(digit): int(space.start) + digit for digit in range(space.n)}
    raise UsageError(f"{env.spec and env.spec.id} has no keys, and its actions ({space}) do not fit the ten digits.")


def _in_terminal(screen: Screen, env: Any, keys: dict[str, int], seed: int | None, fps: float | None) -> None:
    """Turn by turn or, with `fps`, against the clock: the last action then repeats until another key comes."""
    help_line = f"keys: {' '.join(keys)}   r restarts   q quits"
    key: str | None = "r"
    while key not in QUIT:
        if key == "r":
            info, total, over, action, seed = env.reset(seed=seed)[1], 0.0, False, None, None
        elif not over:
            chosen = keys.get(key or "", keys.get(ARROWS.get(key or "", "")))
            action = chosen if chosen is not None or not fps else action
            if action is not None and (MASK not in info or info[MASK][action - env.action_space.start]):
                _, reward, terminated, truncated, info = take_step(env, action)
                total, over = total + reward, terminated or truncated
        screen.show(f"{str(env.render()).rstrip()}\n{'Game over. ' * over}return {total:g}\n{help_line}")
        running, shown = fps and action is not None and not over, time.monotonic()
        key = screen.key(1 / fps if fps and running else None)
        if fps and running:
            while key is not None and keys.get(key) == action and (left := shown + 1 / fps - time.monotonic()) > 0:
                key = screen.key(left)  # a held key must not queue up in front of the next turn
            time.sleep(max(shown + 1 / fps - time.monotonic(), 0))


def _in_window(env: gymnasium.Env[Any, Any], seed: int | None, fps: float | None) -> None:
    if env.has_wrapper_attr("get_keys_to_action"):
        keys = (method := env.get_wrapper_attr("get_keys_to_action"))()
        if hasattr(method, "cache_clear"):  # or the cache keeps Atari's emulator alive, which complains at exit
            method.cache_clear()
    else:
        keys = {(key,): action for key, action in _keys(env).items()}
    require_display(env.spec.id if env.spec else "It")
    import pygame

    def code(key: Any) -> int:
        return key if isinstance(key, int) else ord(key)

    actions = {frozenset(map(code, [held] if isinstance(held, int) else held)): action for held, action in keys.items()}
    idle = actions.get(frozenset(), getattr(env.action_space, "start", 0))
    pygame.display.init()
    codes, clock = set().union(*actions), pygame.time.Clock()
    names = " ".join(sorted(map(pygame.key.name, codes)))
    env.reset(seed=seed)
    height, width = np.shape(env.render())[:2]  # type: ignore[arg-type]
    zoom = max(1, 600 // max(height, width))
    window, total, last = pygame.display.set_mode((width * zoom, height * zoom)), 0.0, ""
    while not pygame.event.get(pygame.QUIT) and not (pressed := pygame.key.get_pressed())[pygame.K_ESCAPE]:
        pygame.event.clear()
        held = frozenset(code for code in codes if pressed[code])
        _, reward, terminated, truncated, _ = take_step(env, actions.get(held, idle))
        total += reward
        if terminated or truncated:
            total, last = 0.0, f", last game {total:g}"
            env.reset()
        picture = pygame.surfarray.make_surface(np.asarray(env.render()).swapaxes(0, 1))
        window.blit(pygame.transform.scale(picture, window.get_size()), (0, 0))
        pygame.display.set_caption(f"keys: {names}; Esc quits. Return {total:g}{last}")
        pygame.display.flip()
        clock.tick(fps or env.metadata.get("render_fps") or 30)

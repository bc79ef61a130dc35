"""`agentzoo play`, with scripted keys in place of a person."""

import contextlib
import re

import pytest

from agentzoo.playing import human


@pytest.fixture
def play(zoo, monkeypatch):
    """Returns what was on the screen as each key was awaited."""

    def run(options, *keys):
        pending, screens = iter([*keys, "q"]), []

        class Screen:
            def show(self, text):
                self.text = re.sub(r"\x1b\[[\d;]*m", "", text)

            def key(self, timeout=None):
                screens.append(self.text)
                return next(pending)

        monkeypatch.setattr(human, "full_screen", lambda: contextlib.nullcontext(Screen()))
        zoo(f"play {options}")
        return screens

    return run


def test_the_snake_waits_for_a_key_then_keeps_going(play):
    screens = play("--env snake-v0 --seed 0 --fps 1000", "x", "left", None, None, None, "r")
    assert [int(re.search(r"move (\d+)", screen)[1]) for screen in screens] == [0, 0, 1, 2, 3, 4, 0]
    assert ["Game over" in screen for screen in screens] == [False] * 5 + [True, False]


def test_digits_play_an_environment_with_no_keys(play):
    screens = play("--env FrozenLake-v1 --env-arg is_slippery=false", *"221112")
    assert "Game over. return 1" in screens[-1]


@pytest.mark.parametrize("color, first", [("black", 0), ("white", 1)])
def test_gomoku_has_hints_and_undo(play, color, first):
    screens = play(f"--env gomoku-v0 --set simulations=0 --env-arg color={color}", "h", "enter", "enter", "u", "u")
    assert [len(re.findall("[XO]", screen.partition("You")[0])) - first for screen in screens] == [0, 0, 2, 2, 0, 0]
    assert "Hint: " in screens[1] and "taken" in screens[3]


@pytest.mark.parametrize(
    "options, cause", [("--env snake-v0", "terminal"), ("--env snake-v0 --agent dqn", "one player")]
)
def test_what_cannot_be_played_is_refused(zoo, options, cause):
    assert cause in zoo(f"play {options}", status=2).stderr

"""Gomoku's rules beside OpenSpiel's."""

import collections
import sys
from pathlib import Path

import numpy as np
import pyspiel

from agentzoo_gomoku.two_player import BLACK, WHITE, TwoPlayerGomoku

PBRAIN = Path(sys.executable).with_name("pbrain-agentzoo")


def compare_rules(games):
    """Random games, move by move, at sizes 5 to 15. Returns how many black won, drew and lost."""
    rng, outcomes = np.random.default_rng(0), collections.Counter()
    for size in rng.integers(5, 16, games).tolist():
        ours, theirs = TwoPlayerGomoku(size), pyspiel.load_game("gomoku", {"size": size}).new_initial_state()
        ours.reset()
        while not theirs.is_terminal():
            legal = theirs.legal_actions()
            assert not any(ours.terminations.values())
            assert np.flatnonzero(ours.observe(ours.agent_selection)["action_mask"]).tolist() == legal
            ours.step(move := legal[rng.integers(len(legal))])
            theirs.apply_action(move)
        assert all(ours.terminations.values()) and [ours.rewards[BLACK], ours.rewards[WHITE]] == theirs.returns()
        outcomes[ours.rewards[BLACK]] += 1
    return outcomes

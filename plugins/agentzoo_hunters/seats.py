"""A joint game as each member sees it: one row for each member of each game."""

from typing import Any, Literal

import numpy as np
from gymnasium import spaces

from agentzoo.teams import PRESENT, REWARDS, JointObservations

#: Whose observations a member's row holds besides its own: nobody's, or the others' from now or a step ago.
Hearing = Literal["none", "now", "before"]


class Seats:
    """A member's observation is padded to the widest one, and says which member it is."""

    def __init__(self, joint: JointObservations, action_space: Any, hearing: Hearing):
        members = joint.members
        self.count, self.hearing, self._joint_actions = len(members), hearing, action_space
        self._counts, widths = [member.actions for member in members], np.array([member.width for member in members])
        self._own_values = np.arange(widths.max()) < widths[:, None]
        self._own_actions = np.arange(max(self._counts)) < np.array(self._counts)[:, None]
        self._others = (np.arange(self.count)[:, None] + np.arange(1, self.count)) % self.count
        width = int(widths.max()) + self.count
        shape = (width,) if hearing == "none" else (self.count * width,)
        self.observation_space = spaces.Box(-np.inf, np.inf, shape, joint.dtype)
        self.action_space: Any = spaces.Discrete(max(self._counts))

    def apart(self, joint: np.ndarray) -> np.ndarray:
        """[games, members, width]."""
        seen = np.zeros((len(joint), self.count, self._own_values.shape[1] + self.count), self.observation_space.dtype)
        if self._own_values.all():
            seen[:, :, : -self.count] = joint.reshape(len(joint), self.count, -1)
        else:
            seen[:, :, : -self.count][:, self._own_values] = joint
        seen[:, :, -self.count :] = np.eye(self.count)
        return seen

    def rows(self, now: np.ndarray, before: np.ndarray | None) -> np.ndarray:
        """From `apart`'s arrays. `before` is zero at an episode's first step, and None if all are at it."""
        if self.hearing == "none":
            return now.reshape(-1, now.shape[2])
        heard = now if self.hearing == "now" else np.zeros_like(now) if before is None else before
        return np.concatenate([now[:, :, None], heard[:, self._others]], axis=2).reshape(len(now) * self.count, -1)

    def masks(self, joint_masks: Any, games: int) -> np.ndarray | None:
        if joint_masks is None and self._own_actions.all():
            return None
        legal = np.tile(self._own_actions, (games, 1, 1))
        if joint_masks is not None and isinstance(self._joint_actions, spaces.MultiDiscrete):
            for game, mask in enumerate(joint_masks):
                legal[game][self._own_actions] = True if mask is None else np.concatenate(mask, axis=None)
        return legal.reshape(games * self.count, -1)

    def joint_actions(self, choices: np.ndarray) -> np.ndarray:
        digits = np.reshape(choices, (-1, self.count))
        if isinstance(self._joint_actions, spaces.MultiDiscrete):
            return digits + self._joint_actions.start
        return np.ravel_multi_index(tuple(digits.T), self._counts) + self._joint_actions.start


class SeatedEnvironments:
    """A run's environments with a row for each member, who is paid its own reward."""

    def __init__(self, envs: Any, seats: Seats, before: np.ndarray | None):
        self._envs, self._seats, self.size = envs, seats, envs.size * seats.count
        envs.keep_infos(REWARDS, PRESENT)
        self._now = seats.apart(envs.observations)
        #: What the members saw a step ago.
        self.before = np.zeros_like(self._now) if before is None else before * ~envs.episode_start[:, None, None]
        self._look()

    def step(self, choices: np.ndarray, repeat: int) -> Any:
        envs, seats = self._envs, self._seats
        step = envs.step(seats.joint_actions(choices), repeat)
        self.before, self._now = self._now, seats.apart(step.observations)
        self.observations, self.masks = seats.rows(self._now, self.before), seats.masks(step.masks, envs.size)
        # A member that leaves the game has ended its own return, unless it is time that ran out.
        gone = ~envs.infos[PRESENT] & ~step.truncated[:, None] | step.terminated[:, None]
        seen = step._replace(
            observations=self.observations,
            masks=self.masks,
            rewards=envs.infos[REWARDS].ravel(),
            terminated=gone.ravel(),
            truncated=step.truncated.repeat(seats.count),
        )
        self.episode_start = envs.episode_start.repeat(seats.count)
        if envs.episode_start.any():
            self.before[envs.episode_start], self._now = 0, seats.apart(envs.observations)
            self._look()
        return seen

    def _look(self) -> None:
        envs, seats = self._envs, self._seats
        self.observations, self.masks = seats.rows(self._now, self.before), seats.masks(envs.masks, envs.size)
        self.episode_start = envs.episode_start.repeat(seats.count)

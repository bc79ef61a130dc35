"""The hand-written baseline."""

from typing import Annotated, Any

import numpy as np
from gymnasium import Space, spaces

import agentzoo
from agentzoo_hunters import rules

#: A hunter that is alone heads this way, and so meets the others.
MEETING_CORNER = np.array([1.0, 1.0])


class PackSettings(agentzoo.Settings):
    speed: Annotated[float, agentzoo.setting("The speed that a hunter aims for, in px/s.", gt=0)] = 200.0
    cohesion: Annotated[float, agentzoo.setting("How hard a partner pulls, for each px away.", ge=0)] = 0.03


class PackAgent(agentzoo.Agent):
    """Each hunter keeps to its nearest partner and heads for the prey nearest to the two, by its own rays alone."""

    Settings = PackSettings

    @classmethod
    def misfit(cls, observation_space: Space[Any], action_space: Space[Any]) -> str | None:
        members = getattr(observation_space, "members", ())
        fits = members and all(member[1:] == (rules.WIDTH, 4) for member in members)
        return None if fits and isinstance(action_space, spaces.Discrete) else "plays hunters-v0"

    def act(self, observation: Any, mask: Any = None) -> int:
        return self.first_allowed(self.act_batch(np.reshape(observation, (1, -1))), mask)

    def act_batch(self, observations: Any, masks: Any = None, slots: Any = None) -> Any:
        views = np.reshape(observations, (-1, rules.WIDTH)).astype(float)
        rays, velocity = views[:, :-2].reshape(len(views), rules.RAYS, 3), views[:, -2:] * rules.TOP_SPEED
        partner, has_partner = _nearest(rays[:, :, rules.HUNTER], np.zeros_like(velocity))
        prey, has_prey = _nearest(rays[:, :, rules.PREY], partner / 2)
        # With nothing to chase it keeps going, and turns when a wall has stopped it.
        onward = _unit(velocity + 20 * np.sign(velocity[:, ::-1] * (-1, 1)) * (velocity == 0) + (1, 1))
        heading = np.where(has_partner, np.where(has_prey, _unit(prey - partner / 2), onward), MEETING_CORNER)
        wanted = self.settings.speed * _unit(heading + self.settings.cohesion * partner)
        choices = ((wanted - velocity) @ rules.PUSHES.T).argmax(axis=1).reshape(len(observations), -1)
        return np.ravel_multi_index(tuple(choices.T), [4] * choices.shape[1])


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)


def _nearest(nearness: np.ndarray, centre: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The offset of the thing nearest to `centre`, or zero, and whether any is in sight."""
    distances = rules.SIGHT - (rules.SIGHT - rules.RADIUS) * nearness
    offsets = distances[:, :, None] * rules.DIRECTIONS
    gaps = np.where(nearness > 0, np.linalg.norm(offsets - centre[:, None], axis=2), np.inf)
    chosen = np.take_along_axis(nearness, gaps.argmin(axis=1)[:, None], axis=1)
    same_thing = (nearness == chosen) & (nearness > 0)  # all the rays through a thing give one distance
    return (offsets * same_thing[:, :, None]).sum(axis=1) / np.maximum(same_thing.sum(1, keepdims=True), 1), chosen > 0

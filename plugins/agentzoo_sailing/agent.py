import agentzoo
from agentzoo_sailing.helmsman import not_sailing
from agentzoo_sailing.presets import SETTINGS


class SailingAgent(agentzoo.DQNAgent):
    """A dueling DQN that reads the hidden stall from three seconds of angle and speed, for sailing-v0."""

    defaults = SETTINGS
    misfit = staticmethod(not_sailing)

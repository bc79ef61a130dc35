import agentzoo
from agentzoo_trading.baselines import not_trading
from agentzoo_trading.presets import SETTINGS


class TradingAgent(agentzoo.DQNAgent):
    """A small dueling DQN with a short horizon, for trading-v0."""

    defaults = SETTINGS
    misfit = staticmethod(not_trading)

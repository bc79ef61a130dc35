"""Trading one asset, on your own price file."""

import gymnasium


def register() -> None:
    module = "agentzoo_trading.env"
    gymnasium.register("trading-v0", f"{module}:TradingEnv", vector_entry_point=f"{module}:TradingVectorEnv")

"""Gomoku: five or more in a row."""

import gymnasium


def register() -> None:
    module = "agentzoo_gomoku.env"
    for name, arguments in (("gomoku", {}), ("gomoku15", {"size": 15}), ("gomoku19", {"size": 19})):
        batched = f"{module}:GomokuVectorEnv"
        gymnasium.register(f"{name}-v0", f"{module}:GomokuEnv", vector_entry_point=batched, kwargs=arguments)

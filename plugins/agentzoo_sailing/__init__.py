"""Steering a rigid sail that stalls."""

import gymnasium


def register() -> None:
    module = "agentzoo_sailing.env"
    gymnasium.register("sailing-v0", f"{module}:SailingEnv", vector_entry_point=f"{module}:SailingVectorEnv")

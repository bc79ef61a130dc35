"""Scheduling the signals of a junction."""

import gymnasium


def register() -> None:
    module = "agentzoo_traffic.env"
    gymnasium.register("traffic-v0", f"{module}:TrafficEnv", vector_entry_point=f"{module}:TrafficVectorEnv")

"""A car that drives to the centre of an arena: in simulation, or for real under a camera."""

import gymnasium


def register() -> None:
    module = "agentzoo_car.env"
    gymnasium.register("car-v0", f"{module}:CarEnv", vector_entry_point=f"{module}:CarVectorEnv")
    gymnasium.register("car-live-v0", "agentzoo_car.live:LiveCar", nondeterministic=True)

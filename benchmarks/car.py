"""The shipped dqn in simulation, and through the camera loop on loopback."""

import agentzoo
from agentzoo_car.simulated import driving

FRESH = 10**6

if __name__ == "__main__":
    for lag in (0, 1, 2):
        print(f"lag {lag}:", agentzoo.act("car-v0", "dqn", episodes=10_000, seed=FRESH, env_args={"lag": lag}).metrics)
    with driving(fps=30, lag=1, seed=FRESH) as ports:
        played = agentzoo.act("car-live-v0", "dqn", episodes=50, env_args=ports)
    print(f"camera: {played.metrics}, {played.steps / played.seconds:.1f} steps a second")

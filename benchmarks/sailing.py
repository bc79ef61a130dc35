"""The sailing agent beside the exact optimum and the hand-written controller."""

import tempfile

import measuring  # noqa: F401 (it puts the tests' `support` on the path)
from support.sailing import WINDY, nine_starts, optimum, share_of_optimum

import agentzoo

if __name__ == "__main__":
    print("optimum", optimum().round(2), f"mean {optimum().mean():.2f}")
    for name in ("sailing", "helmsman"):
        steady, windy = nine_starts(name), agentzoo.act("sailing-v0", name, episodes=2000, seed=10**6, env_args=WINDY)
        print(f"{name}: {share_of_optimum(steady):.2%} of the optimum; {windy.mean_return:.2f} with {WINDY}")
        print("  stalled share from each start:", [round(result.metrics["stalled_share"], 2) for result in steady])
    for seed in range(3):
        with tempfile.TemporaryDirectory() as folder:
            run = agentzoo.train("sailing-v0", "sailing", seed=seed, out=folder)
            print(f"from nothing: {share_of_optimum(nine_starts('sailing', run.weights)):.2%} in {run.seconds:.0f} s")

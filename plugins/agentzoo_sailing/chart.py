"""An episode's chart: angle, speed and stall over time, and its path round the hysteresis loop."""

import numpy as np

from agentzoo.viewing import new_figure, to_picture
from agentzoo_sailing import rules

FLOWING, STALLING = "tab:blue", "tab:red"


def draw(angles: np.ndarray, speeds: np.ndarray, stalls: np.ndarray) -> np.ndarray:
    figure, axes = new_figure([["angle", "angle"], ["speed", "speed"], ["loop", "loop"]], height_ratios=[2, 2, 3])
    seconds, stalled = np.arange(len(angles)) / rules.SAMPLES, stalls > 0
    for name, values, label in (("angle", angles, "angle of attack, °"), ("speed", speeds, "made good, m/s")):
        axis = axes[name]
        axis.plot(seconds, values, color=FLOWING, linewidth=1)
        band = {"transform": axis.get_xaxis_transform(), "color": STALLING, "alpha": 0.15, "linewidth": 0}
        axis.fill_between(seconds, 0, 1, where=stalled, label="stalled", **band)
        axis.set(xlim=(0, rules.STEPS), ylabel=label)
    for angle, label, style in ((rules.STALLS_AT, "stalls", "--"), (rules.REATTACHES_BELOW, "reattaches", ":")):
        axes["angle"].axhline(angle, color="0.4", linestyle=style, linewidth=1, label=label)
    axes["speed"].set_xlabel("seconds")

    loop = axes["loop"]
    for table, chosen, colour, label in (
        (rules.ATTACHED, ~stalled, FLOWING, "attached"),
        (rules.STALLED, stalled, STALLING, "stalled"),
    ):
        loop.plot(*table, color=colour, linewidth=1, label=label)
        loop.scatter(angles[chosen], np.interp(angles[chosen], *table), 18, colour, alpha=0.4, linewidths=0)
    for angle, start, end in (
        (rules.STALLS_AT, rules.ATTACHED, rules.STALLED),
        (rules.REATTACHES_BELOW, rules.STALLED, rules.ATTACHED),
    ):
        ends = [(angle, rules.speed(table, angle)) for table in (end, start)]
        loop.annotate("", *ends, arrowprops={"arrowstyle": "->", "color": "0.4"})
    loop.set(xlabel="angle of attack, °", ylabel="speed through the water, m/s", xlim=(0, 30))
    for axis in (axes["angle"], loop):
        axis.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return to_picture(figure)

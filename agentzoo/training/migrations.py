"""Checkpoints of earlier formats, as today's."""

from typing import Any

#: Settings that the first release lacked, as its runs worked. Today's defaults for pictures differ.
_UNSTATED = {"screen_size": None, "overlap": False}
_RENAMED_COUNTS = {"_figures": "metrics"}


def migrate(checkpoint: dict[str, Any]) -> dict[str, Any]:
    if checkpoint["format_version"] == 1 and _migrate_q_agents(checkpoint["agent"]):
        checkpoint["plan"]["settings"] = _UNSTATED | checkpoint["plan"]["settings"]
    return checkpoint


def _migrate_q_agents(state: Any) -> bool:
    """Returns whether there was one. A plugin may keep such an agent's state anywhere in its own."""
    if not isinstance(state, dict):
        return False
    if not state.keys() >= {"network", "learner", "memory", "counts"}:
        return sum(map(_migrate_q_agents, state.values())) > 0
    unstated = {"name": "q", "companions": {}, "unfitted": {}}
    state.update(unstated | dict.fromkeys(("precision", "unit", "recurrent_state", "noise", "scouts")) | state)
    state["counts"] = {_RENAMED_COUNTS.get(name, name.lstrip("_")): count for name, count in state["counts"].items()}
    if state["memory"] is not None:
        state["memory"]["num_envs"] = state["memory"].pop("lanes")
    return True

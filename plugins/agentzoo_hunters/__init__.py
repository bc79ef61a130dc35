"""Hunters that must catch prey together, and agents for any team."""

import importlib.util
from pathlib import Path
from typing import Any

import gymnasium


def register() -> None:
    from agentzoo.teams import register_parallel

    module = "agentzoo_hunters.env"
    gymnasium.register("hunters-v0", f"{module}:HuntersEnv", vector_entry_point=f"{module}:HuntersVectorEnv")
    register_parallel("beacon-v0", "agentzoo_hunters.beacon:Beacon")
    # Importing mpe2 would register these too, but takes longer than all the rest of the start.
    if (found := importlib.util.find_spec("mpe2")) and found.origin:
        for file in sorted(Path(found.origin).parent.glob("*_v[0-9]*.py")):
            register_parallel("mpe/" + "-v".join(file.stem.rsplit("_v", 1)), f"mpe2.{file.stem}:parallel_env")


def parallel_env(**arguments: Any) -> Any:
    """hunters-v0 as a PettingZoo parallel environment."""
    return gymnasium.make("hunters-v0", **arguments).unwrapped.parallel  # type: ignore[attr-defined]

"""The game of snake."""

import gymnasium


def register() -> None:
    gymnasium.register(
        "snake-v0", entry_point="agentzoo_snake.env:SnakeEnv", vector_entry_point="agentzoo_snake.env:SnakeVectorEnv"
    )

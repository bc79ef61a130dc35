"""Games: rules written once over a batch, their spaces, and vectors of environments."""

from agentzoo.games.rules import (
    ONLY_GAME,
    PLAYING,
    TERMINATED,
    TRUNCATED,
    BatchedGames,
    Games,
    SingleGame,
    number_options,
    require_choice,
    require_number,
)

__all__ = [
    "ONLY_GAME",
    "PLAYING",
    "TERMINATED",
    "TRUNCATED",
    "BatchedGames",
    "Games",
    "SingleGame",
    "number_options",
    "require_choice",
    "require_number",
]

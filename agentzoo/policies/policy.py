"""What every policy does."""

from typing import Any, ClassVar

import numpy as np
from gymnasium import Space

from agentzoo.models.network import Network


class Policy:
    """A choice is an action as a network and a loss have it: indices, or numbers from about −1 to 1.

    Methods that take a `library` work on arrays with NumPy, and in a loss with `agentzoo.learning.ops`.
    """

    #: The network's outputs that `choose` reads, and what each means.
    outputs: ClassVar[dict[str, str]] = {}
    #: Whether a loss needs the mask that each choice was made under.
    keeps_masks: ClassVar[bool] = False

    def __init__(self, space: Space[Any]):
        self.space = space

    def add_head(self, network: Network, rng: np.random.Generator) -> None:
        """Add the layers that give `outputs`, on the network's last one."""
        raise NotImplementedError

    def choose(self, outputs: Any, legal: np.ndarray | None, rng: np.random.Generator, explore: bool) -> np.ndarray:
        """A choice for each row: a draw, or without `explore` the likeliest."""
        raise NotImplementedError

    def random(self, rows: int, legal: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
        """Choices for before anything is learned."""
        raise NotImplementedError

    def legal(self, masks: Any) -> np.ndarray | None:
        """The environment's masks, one for each row, as `choose` takes them."""
        return None

    def actions(self, choices: np.ndarray) -> Any:
        """The environment's action for each row."""
        raise NotImplementedError

    def action(self, choice: Any) -> Any:
        return self.actions(np.asarray(choice)[None])[0]

    def choice(self, action: Any, drawn: Any = None) -> Any:
        """Undoes `action`. `drawn` is the latest choice, for a policy under which several lead to one action."""
        raise NotImplementedError

    def description(self) -> dict[str, Any]:
        """A model fits only a policy that is described as the one that it was trained under."""
        return {"kind": type(self).__name__}

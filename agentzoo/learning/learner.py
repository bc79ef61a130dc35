"""The one learner: networks, their targets and a list of updates, run many times in one compiled call.

An update's weights live in one flat vector, so that a call moves few arrays. The `Network`s that choose actions read
their weights as views of it.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np

from agentzoo.errors import NonFiniteError
from agentzoo.learning.forks import claim_backend
from agentzoo.learning.fused import FusedUpdates
from agentzoo.learning.packing import Packed
from agentzoo.learning.updates import Update
from agentzoo.models.network import Network
from agentzoo.settings import Count, Device, NotNegative, Positive, Settings, setting


class LearnerSettings(Settings, kw_only=True):
    """The learner."""

    learning_rate: Annotated[Positive, setting("The optimiser's step size at the start.")] = 1e-3
    learning_rate_final: Annotated[
        NotNegative | None, setting("The step size at the end of the run; none keeps it constant.")
    ] = None
    batch_size: Annotated[Count, setting("Transitions in one update.")] = 64
    gradient_clip: Annotated[NotNegative | None, setting("The largest norm of a gradient; none or 0 for any.")] = 10.0
    device: Device = "auto"
    backend: Annotated[
        Literal["auto", "keras"],
        setting("keras: always Keras's backend; auto: JAX by itself for dense networks.", "user"),
    ] = "auto"
    precision: Annotated[
        Literal["auto", "float32", "bfloat16"],
        setting("float32, bfloat16, or auto: bfloat16 for large convolutions, on a CPU that has it.", "user"),
    ] = "auto"


class Outcome(NamedTuple):
    #: The mean of each loss and diagnostic.
    metrics: dict[str, float]
    #: The diagnostics that were asked for by row.
    rows: dict[str, np.ndarray]

    @property
    def loss(self) -> float:
        """Of the first update in the list."""
        return self.metrics["loss"]


class Learner:
    def __init__(
        self,
        networks: Mapping[str, Network | np.ndarray],
        updates: Sequence[Update],
        targets: Iterable[str] = (),
        prepare: Callable[[Any, Any, Any], dict[str, Any]] | None = None,
    ):
        """A loss calls `nets.NAME`, and `nets.target_NAME` for those in `targets`. A bare array is itself there.

        `prepare` is called like a loss, once on a whole round, and returns more columns for the losses.
        """
        self._networks, self._declared = dict(networks), (list(updates), set(targets), prepare)
        #: Minibatches learned from.
        self.count = 0

    def start(self, settings: Any, precision: str | None = None) -> Self:
        """Import the backend, and take over the networks' weights. `precision` is what a resumed run had."""
        claim_backend()
        self._fused = FusedUpdates(self._networks, *self._declared, settings, precision)
        return self

    @property
    def precision(self) -> str:
        return self._fused.precision

    def update(
        self,
        batch: Mapping[str, Any],
        updates: int,
        learning_rate: float,
        *,
        tau: float | None = None,
        sync: float = 0.0,
        meanwhile: Callable[[], None] | None = None,
    ) -> Outcome:
        """Learn from the batch in `updates` equal parts. Each column is split by rows; a single number goes to all.

        Targets move `sync` of the way to their networks first, and `tau` of the way after each update. `meanwhile`
        runs beside the updates and sees the weights from before them, so timing never shows in a result.
        """
        claim_backend()
        fused = self._fused
        packed = Packed(batch, controls=[learning_rate, sync, tau or 0, self.count], fixed=fused.fixed.flat)
        program = fused.program(packed, updates, self.count, moves_targets=tau is not None)
        output = program.run(*packed.arrays, meanwhile=meanwhile)
        self._require_finite(output)
        fused.take_weights(output)
        self.count += updates
        return Outcome(*program.diagnostics(output))

    def gradient(self, batch: Mapping[str, Any]) -> tuple[np.ndarray, Outcome]:
        """For an optimiser outside: the first update's gradient at the networks' present weights, all end to end."""
        claim_backend()
        packed = Packed(batch, weights=self._fused.present_weights())
        program = self._fused.gradient_program(packed)
        self._require_finite(output := program.run(*packed.arrays))
        return output[program.diagnostics_size :], Outcome(*program.diagnostics(output))

    def forward(self, name: str, inputs: Any, outputs: Any = None, variant: Network | None = None, **more: Any) -> Any:
        """What a network, or a `variant` of it with other weights, gives: by the fastest way."""
        return self._fused.forward(name, variant or self._networks[name], inputs, outputs, more)

    def refresh(self) -> None:
        """Call this after changing weights from outside, so that `forward` sees them."""
        self._fused.refresh()

    def get_state(self) -> dict[str, Any]:
        return self._fused.get_state() | {"count": self.count}

    def set_state(self, state: dict[str, Any]) -> None:
        self._fused.set_state(state)
        self.count = state["count"]

    def _require_finite(self, output: np.ndarray) -> None:
        if not np.isfinite(output).all():
            raise NonFiniteError(f"The loss is not finite after {self.count:,} updates: try a lower learning_rate.")

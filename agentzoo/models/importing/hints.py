"""What the user and the environment can tell about a file, and what had to be assumed about it."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from agentzoo.models.activations import ActivationName
from agentzoo.settings import Count, Settings, setting

#: What stands in a window for the time before an episode began: its first observation, or zeros.
HistoryFill = Literal["first", "zeros"]
#: keras-rl gives a model its window as the first axis, so these are the layers that such a model starts with.
KERAS_RL_OPENINGS = ("Flatten", "Permute", "Reshape", "LSTM", "GRU", "SimpleRNN", "TimeDistributed")


class ReadingSettings(Settings, kw_only=True):
    """Other people's files."""

    strides: Annotated[tuple[Count, ...], setting("Weights-only files: each convolution's stride.", "user")] = ()
    padding: Annotated[
        Literal["valid", "same"] | None, setting("Weights-only files: the convolutions' padding.", "user")
    ] = None
    pool: Annotated[
        tuple[Count, ...], setting("Weights-only files: the pooling after each convolution, 1 for none.", "user")
    ] = ()
    streams: Annotated[int | None, setting("Weights-only files: hidden layers in each dueling stream.", "user")] = None
    cell_activation: Annotated[
        ActivationName | None, setting("Weights-only files: the recurrent cells' activation.", "user")
    ] = None
    gate_activation: Annotated[
        ActivationName | None, setting("Weights-only files: the recurrent gates' activation.", "user")
    ] = None
    dueling_value: Annotated[
        Literal["first", "last"] | None, setting("Weights-only files: the value's place among dueling outputs.", "user")
    ] = None
    channels_first: Annotated[bool, setting("Weights-only files: images were flattened channels first.", "user")] = (
        False
    )
    input_scale: Annotated[
        float | None, setting("Others' files: multiplies observations; by default 1/255 for pixels, else 1.", "user")
    ] = None


@dataclass
class Hints:
    """None, or an empty tuple, means not given."""

    frame_shape: tuple[int, ...] | None = None
    action_count: int | None = None
    architecture: Any = None
    history: int | None = None
    history_fill: HistoryFill | None = None
    activation: str | None = None
    cell_activation: str | None = None
    gate_activation: str | None = None
    dueling: bool | None = None
    dueling_value: Literal["first", "last"] | None = None
    streams: int | None = None
    strides: tuple[int, ...] = ()
    padding: str | None = None
    pool: tuple[int, ...] = ()
    channels_first: bool | None = None
    input_scale: float | None = None


@dataclass
class Reading:
    notes: list[str] = field(default_factory=list)
    #: For each setting that had to be guessed, the other value that is worth a trial.
    second_guess: dict[str, Any] = field(default_factory=dict)
    history: int = 1
    history_fill: HistoryFill = "first"
    #: The model's input type, if it is not a float.
    integer_input: str | None = None
    #: The rows of an Embedding that takes the input.
    vocabulary: int | None = None

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

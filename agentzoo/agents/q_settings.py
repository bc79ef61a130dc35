"""The settings of the Q-learning agents."""

from typing import TYPE_CHECKING, Annotated, Literal

from msgspec import Meta

from agentzoo.models.activations import ACTIVATIONS
from agentzoo.models.feeding import MAX_HISTORY
from agentzoo.settings import Device, Settings, setting

if TYPE_CHECKING:
    ActivationName = str
else:
    ActivationName = Literal[tuple(ACTIVATIONS)]
Count = Annotated[int, Meta(ge=1, le=1 << 16)]
Positive = Annotated[float, Meta(gt=0)]
Share = Annotated[float, Meta(ge=0, le=1)]


class QSettings(Settings, kw_only=True):
    # The network
    hidden: Annotated[tuple[Count, ...], setting("Widths of the hidden Dense layers.", "structure")] = (128, 128)
    activation: Annotated[
        ActivationName, setting("Activation of the hidden layers, also of a file that stores none.", "structure")
    ] = "relu"
    layer_norm: Annotated[bool, setting("Normalise each hidden layer before its activation.", "structure")] = False
    normalize: Annotated[bool, setting("Scale observations by their running mean and spread.", "structure")] = True
    dueling: Annotated[bool, setting("Learn a state's value and its actions' advantages apart.", "structure")] = False
    history: Annotated[
        int, setting("How many of the latest observations the network sees.", "structure", ge=1, le=MAX_HISTORY)
    ] = 1
    history_fill: Annotated[
        Literal["first", "zeros"], setting("What a history holds before an episode: first or zeros.", "structure")
    ] = "first"
    convolutions: Annotated[
        tuple[Count, ...], setting("Filters, kernel size and stride of each convolution, end to end.", "structure")
    ] = ()
    actions: Annotated[
        tuple[int, ...], setting("The action that each output means; by default all, in order.", "structure")
    ] = ()
    network: Annotated[
        str | None, setting("A Keras model file (in Python, a model) to use as the network.", "user")
    ] = None

    # Pictures
    screen_size: Annotated[
        Annotated[int, Meta(ge=16, le=512)] | None,
        setting("Pictures are resized to a square of this side; none leaves them as they are.", "structure"),
    ] = None
    grayscale: Annotated[bool, setting("With screen_size: pictures are turned grey.", "structure")] = True
    frame_skip: Annotated[int, setting("Atari: frames of the emulator in one step.", "structure", ge=1, le=100)] = 4
    max_pool: Annotated[bool, setting("Atari: see the brighter of a step's last two frames.", "structure")] = True
    noop_max: Annotated[
        int, setting("Atari: a game starts with up to this many idle frames.", "structure", ge=0, le=1000)
    ] = 30
    fire_reset: Annotated[bool, setting("Atari: then FIRE is pressed, if the game has it.", "structure")] = True
    life_loss: Annotated[bool, setting("In training, a fall in info['lives'] ends the return.")] = False

    # Acting
    policy: Annotated[
        Literal["auto", "greedy", "epsilon-greedy", "boltzmann"],
        setting("auto (ε-greedy while learning, else greedy), greedy, epsilon-greedy or boltzmann.", "user"),
    ] = "auto"
    epsilon: Annotated[Share | None, setting("A fixed ε, in place of the schedule.", "user")] = None
    epsilon_start: Annotated[
        Share | None, setting("ε at the start: by default 1, or epsilon_final when starting from weights.", "user")
    ] = None
    epsilon_final: Annotated[Share, setting("ε once it has decayed.")] = 0.02
    epsilon_fraction: Annotated[Share, setting("The share of the run over which ε decays.")] = 0.2
    temperature: Annotated[Positive, setting("Temperature of Boltzmann sampling.")] = 1.0
    action_repeat: Annotated[int, setting("Steps for which each action is held.", "structure", ge=1, le=1000)] = 1

    # Learning
    gamma: Annotated[Share, setting("Discount for each decision.")] = 0.99
    learning_rate: Annotated[Positive, setting("Adam's step size at the start.")] = 1e-3
    learning_rate_final: Annotated[
        Annotated[float, Meta(ge=0)] | None, setting("The step size at the end of the run; none keeps it constant.")
    ] = None
    batch_size: Annotated[Count, setting("Transitions in one update.")] = 64
    num_envs: Annotated[Count, setting("Environments stepped together in training.")] = 8
    train_every: Annotated[int, setting("Environment steps between rounds of updates.", ge=1)] = 128
    loss: Annotated[Literal["squared", "huber"], setting("squared or huber.")] = "squared"
    gradient_clip: Annotated[
        Annotated[float, Meta(ge=0)] | None, setting("The largest norm of a gradient; none or 0 for no limit.")
    ] = 10.0
    reward_shift: Annotated[float, setting("Added to rewards in training, before scaling.")] = 0.0
    reward_scale: Annotated[
        Positive | None, setting("Multiplies rewards, and so values, in training. By default their scale is measured.")
    ] = None
    penalty_scale: Annotated[Positive, setting("Further multiplies negative rewards in training.")] = 1.0
    reward_clip: Annotated[Positive | None, setting("Limits rewards in training to ± this, after scaling.")] = None
    noisy: Annotated[bool, setting("Explore with learned noise on the Dense layers.")] = False
    horizon: Annotated[
        int, setting("Steps that the schedules span outside `train`, which uses its own budget.", ge=1)
    ] = 25_000

    # Speed
    overlap: Annotated[bool, setting("Step the environments during a round, with the weights from before it.")] = False
    device: Device = "auto"
    precision: Annotated[
        Literal["auto", "float32", "bfloat16"],
        setting("float32, bfloat16, or auto: bfloat16 for large convolutions, on a CPU that has it.", "user"),
    ] = "auto"

    # What a weights-only file leaves out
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


class DQNSettings(QSettings, kw_only=True):
    buffer_size: Annotated[
        Annotated[int, Meta(ge=1)] | None, setting("Transitions kept; by default 100,000, or as many as fit in 1 GB.")
    ] = None
    learning_starts: Annotated[int, setting("Steps of random play before the first update.", ge=0)] = 1000
    updates: Annotated[Count, setting("Updates in each round.")] = 64
    target_every: Annotated[int, setting("Environment steps between updates of the target network.", ge=1)] = 128
    tau: Annotated[float, setting("How far the target network moves then: 1 copies, less is soft.", gt=0, le=1)] = 1.0
    double: Annotated[bool, setting("Choose the next action with the online network, value it with the target.")] = True
    n_step: Annotated[int, setting("Steps of real reward before bootstrapping.", ge=1, le=1000)] = 1
    prioritized: Annotated[bool, setting("Replay transitions with large errors more often.")] = False
    priority_exponent: Annotated[Share, setting("How strongly errors set priorities (α).")] = 0.5
    priority_correction: Annotated[Share, setting("The importance correction (β) at the start; it rises to 1.")] = 0.4
    quantiles: Annotated[
        int, setting("Quantiles of the return to learn; 1 learns its mean.", "structure", ge=1, le=256)
    ] = 1


class PQNSettings(QSettings, kw_only=True):
    q_lambda: Annotated[Share, setting("λ: 0 bootstraps after one step, 1 after the whole rollout.")] = 0.65
    epochs: Annotated[int, setting("Passes over each rollout of train_every steps.", ge=1, le=1000)] = 4


class AsyncQSettings(QSettings, kw_only=True):
    actors: Annotated[
        Annotated[int, Meta(ge=1, le=256)] | None,
        setting("Processes, each with num_envs environments; by default one for each core, up to 8.", "user"),
    ] = None
    rollout: Annotated[
        int, setting("An actor's decisions between its updates, in place of train_every.", ge=1, le=1000)
    ] = 5
    n_step: Annotated[int, setting("Steps of real reward, up to the rollout's end; 1 is one-step.", ge=1, le=1000)] = 5
    target_every: Annotated[int, setting("Steps of all actors between copies to the target network.", ge=1)] = 200
    actor_epsilons: Annotated[tuple[Share, ...], setting("Each actor's final ε is drawn from these.")] = (
        0.1,
        0.01,
        0.5,
    )
    actor_odds: Annotated[tuple[Share, ...], setting("The chance of each of those.")] = (0.4, 0.3, 0.3)

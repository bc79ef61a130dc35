"""Each algorithm's settings. Defaults are SB3's, and so are names, apart from `hidden` and `num_envs`."""

from typing import Annotated, Literal

from msgspec import Meta

from agentzoo import Settings, setting

Count = Annotated[int, Meta(ge=1, le=1 << 16)]
Positive = Annotated[float, Meta(gt=0)]
Share = Annotated[float, Meta(ge=0, le=1)]


class Shared(Settings, kw_only=True):
    hidden: Annotated[
        tuple[Count, ...] | None, setting("Widths of the hidden layers; by default SB3's.", "structure")
    ] = None
    activation: Annotated[Literal["relu", "tanh"] | None, setting("relu or tanh; by default SB3's.", "structure")] = (
        None
    )
    num_envs: Annotated[Count, setting("Environments stepped together in training.")] = 1
    gamma: Annotated[Share, setting("Discount for each step.")] = 0.99
    learning_rate: Annotated[Positive, setting("The optimiser's step size.")] = 3e-4
    threads: Annotated[Count | None, setting("PyTorch's threads; by default one for a small network.", "user")] = None
    vec_normalize: Annotated[
        str | None,
        setting("The statistics that the weights were trained under, if not beside the zip; or off.", "user"),
    ] = None


class A2CSettings(Shared, kw_only=True):
    n_steps: Annotated[Count, setting("Steps of each environment in a rollout.")] = 5
    gae_lambda: Annotated[Share, setting("λ of generalised advantage estimation.")] = 1.0
    ent_coef: Annotated[float, setting("Weight of the entropy bonus.", ge=0)] = 0.0
    vf_coef: Annotated[float, setting("Weight of the value loss.", ge=0)] = 0.5
    max_grad_norm: Annotated[Positive, setting("The largest norm of a gradient.")] = 0.5
    use_sde: Annotated[bool, setting("State-dependent exploration, for continuous actions.", "structure")] = False


class PPOSettings(A2CSettings, kw_only=True):
    batch_size: Annotated[int, setting("Transitions in one update.", ge=2)] = 64
    n_epochs: Annotated[Count, setting("Passes over each rollout.")] = 10
    clip_range: Annotated[Positive, setting("How far an update may move a probability's ratio from 1.")] = 0.2


class OffPolicy(Shared, kw_only=True):
    buffer_size: Annotated[int, setting("Transitions kept.", ge=1)] = 1_000_000
    learning_starts: Annotated[int, setting("Steps of random play before the first update.", ge=0)] = 100
    batch_size: Annotated[Count, setting("Transitions in one update.")] = 256
    tau: Annotated[Share, setting("How far the target network moves at each of its updates.")] = 0.005
    train_freq: Annotated[Count, setting("Steps of each environment between rounds of updates.")] = 1
    gradient_steps: Annotated[Count, setting("Updates in each round.")] = 1


class DQNSettings(OffPolicy, kw_only=True):
    target_update_interval: Annotated[int, setting("Steps between updates of the target network.", ge=1)] = 10_000
    exploration_fraction: Annotated[float, setting("The share of the run over which ε decays.", gt=0, le=1)] = 0.1
    exploration_final_eps: Annotated[Share, setting("ε once it has decayed.")] = 0.05


class SACSettings(OffPolicy, kw_only=True):
    ent_coef: Annotated[Positive | None, setting("Weight of the entropy bonus; by default it is learned.")] = None
    use_sde: Annotated[bool, setting("State-dependent exploration.", "structure")] = False


class TD3Settings(OffPolicy, kw_only=True):
    noise: Annotated[float, setting("Spread of the noise on actions while learning, on a scale of ±1.", ge=0)] = 0.1
    policy_delay: Annotated[Count, setting("Updates of the critic for each one of the actor.")] = 2

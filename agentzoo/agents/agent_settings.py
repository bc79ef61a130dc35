"""The settings that every agent with a policy has. Those of a network, a learner or a replay stand beside it."""

from typing import Annotated

from agentzoo.learning.architectures import NetworkSettings
from agentzoo.learning.learner import LearnerSettings
from agentzoo.learning.replay import ReplaySettings
from agentzoo.models.pictures import PictureSettings
from agentzoo.policies.scouts import ScoutSettings
from agentzoo.settings import Count, Positive, Settings, Share, includes, setting


class CollectionSettings(Settings, kw_only=True):
    """Collecting steps."""

    num_envs: Annotated[Count, setting("Environments stepped together in training.")] = 8
    train_every: Annotated[int, setting("Environment steps between rounds of updates.", ge=1)] = 128
    action_repeat: Annotated[int, setting("Steps for which each action is held.", "structure", ge=1, le=1000)] = 1
    horizon: Annotated[
        int, setting("Steps that the schedules span outside `train`, which uses its own budget.", ge=1)
    ] = 25_000
    overlap: Annotated[bool, setting("Step the environments during a round, with the weights from before it.")] = False


class RewardSettings(Settings, kw_only=True):
    """Rewards."""

    gamma: Annotated[Share, setting("Discount for each decision.")] = 0.99
    reward_shift: Annotated[float, setting("Added to rewards in training, before scaling.")] = 0.0
    reward_scale: Annotated[
        Positive | None, setting("Multiplies rewards, and so values, in training. By default their scale is measured.")
    ] = None
    penalty_scale: Annotated[Positive, setting("Further multiplies negative rewards in training.")] = 1.0
    reward_clip: Annotated[Positive | None, setting("Limits rewards in training to ± this, after scaling.")] = None
    life_loss: Annotated[bool, setting("In training, a fall in info['lives'] ends the return.")] = False


class AtariSettings(Settings, kw_only=True):
    """Atari's emulator.

    Its preset reads them. They are an agent's because a model has to see the game as it did in training.
    """

    frame_skip: Annotated[int, setting("Frames of the emulator in one step.", "structure", ge=1, le=100)] = 4
    max_pool: Annotated[bool, setting("See the brighter of a step's last two frames.", "structure")] = True
    noop_max: Annotated[int, setting("A game starts with up to this many idle frames.", "structure", ge=0, le=1000)] = (
        30
    )
    fire_reset: Annotated[bool, setting("Then FIRE is pressed, if the game has it.", "structure")] = True


@includes(NetworkSettings, LearnerSettings, CollectionSettings, RewardSettings, PictureSettings, AtariSettings)
class PolicySettings(Settings, kw_only=True):
    pass


@includes(ReplaySettings, ScoutSettings)
class OffPolicySettings(PolicySettings, kw_only=True):
    pass


#: The type of a `sample` setting, which `--sample` sets.
Sample = Annotated[bool, setting("In play, draw each action instead of taking the likeliest.", "user")]

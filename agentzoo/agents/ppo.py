"""Proximal policy optimisation (Schulman et al. 2017)."""

from typing import Annotated, Any

from gymnasium import Space

from agentzoo.agents.agent_settings import PolicySettings, Sample
from agentzoo.agents.policy_agent import PolicyAgent
from agentzoo.errors import UsageError
from agentzoo.games.spaces import is_continuous, is_countable
from agentzoo.learning import (
    Architecture,
    Batch,
    Learner,
    Outcome,
    Update,
    add_dense,
    add_hidden,
    add_memory,
    add_unit,
    ops,
)
from agentzoo.policies import Categorical, Gaussian, Policy
from agentzoo.settings import Count, NotNegative, Positive, Share, setting

#: Advantages are never scaled up beyond this, or before the first reward it would follow mere noise.
LEAST_SPREAD = 0.02


class PPOSettings(PolicySettings, kw_only=True):
    epochs: Annotated[int, setting("Passes over each rollout of train_every steps.", ge=1, le=1000)] = 6
    clip_range: Annotated[Positive, setting("How far from 1 a ratio of probabilities may move with a gain.")] = 0.2
    gae_lambda: Annotated[Share, setting("λ: 0 bootstraps after one step, 1 after the whole rollout.")] = 0.95
    entropy_weight: Annotated[
        NotNegative | None, setting("Weight of the bonus for entropy; by default 0.01, or 0 for continuous actions.")
    ] = None
    value_weight: Annotated[NotNegative, setting("Weight of the value's squared error.")] = 0.5
    recurrent: Annotated[bool, setting("Give the network a memory of the episode so far.", "structure")] = False
    state_size: Annotated[Count, setting("With recurrent: the width of that memory.", "structure")] = 64
    sequence_length: Annotated[int, setting("With recurrent: steps that gradients flow back.", ge=1, le=128)] = 16
    sample: Sample = False


def clipped_objective(ratio: Any, advantages: Any, clip_range: float) -> Any:
    """L^CLIP for each row, to be maximised."""
    return ops.minimum(ratio * advantages, ops.clip(ratio, 1 - clip_range, 1 + clip_range) * advantages)


class PPOAgent(PolicyAgent):
    """Proximal policy optimisation, for discrete, multi-discrete, binary and continuous actions."""

    Settings = PPOSettings
    main_settings = ("hidden", "learning_rate", "gamma", "entropy_weight", "train_every", "recurrent", "sample")
    on_policy = True
    defaults = {"activation": "tanh", "num_envs": 16, "train_every": 1024, "batch_size": 256, "gradient_clip": 0.5}
    defaults |= {"learning_rate": 1e-3, "learning_rate_final": 0.0, "horizon": 1_000_000}
    image_defaults = {"hidden": (256,), "activation": "relu", "epochs": 4, "learning_rate": 3e-4}
    run_defaults = {"steps": 1_000_000}

    @classmethod
    def misfit(cls, observation_space: Space[Any], action_space: Space[Any]) -> str | None:
        if not (is_countable(action_space) or is_continuous(action_space)):
            return f"needs actions that are all discrete or all continuous, not {action_space}"
        return super().misfit(observation_space, action_space)

    @classmethod
    def recipe(cls, numbers: int, dear_steps: bool) -> dict[str, Any]:
        dear = {"num_envs": 8, "train_every": 512, "batch_size": 64, "epochs": 10, "steps": 100_000}
        return ({"hidden": (64, 64)} if numbers <= 256 else {}) | (dear if dear_steps else {})

    def check_trainable(self) -> None:
        if self.settings.overlap:
            raise UsageError("ppo takes no overlap: it learns from what its present policy did.")
        super().check_trainable()

    def build_policy(self, space: Space[Any]) -> Policy:
        return Categorical(space) if is_countable(space) else Gaussian(space)

    def build_networks(self) -> dict[str, Any]:
        """The actor and the critic share the encoder and the memory, and have hidden layers of their own."""
        (network, design), rng = self.features(), self.rng
        hidden = design.hidden
        if self.settings.recurrent or network.has_convolutions:
            add_hidden(network, hidden[:1], design, rng)
            hidden = hidden[1:]
        shared = add_memory(network, self.settings.state_size, rng) if self.settings.recurrent else network.output
        add_hidden(network, hidden, design, rng)
        self.action_policy.add_head(network, rng)
        critic = Architecture(activation="relu", layer_norm=True)
        add_dense(network, 1, rng, add_hidden(network, hidden, critic, rng, shared), gain=0.01)
        network.outputs["value"] = add_unit(network)
        return {"policy": network}

    def build_learner(self) -> Learner:
        return Learner(self.networks, [Update("policy", self.clipped_loss)])

    def clipped_loss(self, nets: Any, batch: Any, settings: Any) -> tuple[Any, dict[str, Any]]:
        outputs = nets.policy(batch.inputs, state=batch.state, episode_start=batch.episode_start)
        log_ratio = self.action_policy.log_prob(outputs, batch.actions, batch.mask, ops) - batch.log_probs
        ratio = ops.exp(log_ratio)
        policy_loss = -clipped_objective(ratio, batch.advantages, settings.clip_range)
        value_loss = (outputs["value"][:, 0] - batch.returns) ** 2
        entropy = self.action_policy.entropy(outputs, batch.mask, ops)
        usual = 0.01 if isinstance(self.action_policy, Categorical) else 0
        bonus = entropy * (usual if settings.entropy_weight is None else settings.entropy_weight)
        return policy_loss + settings.value_weight * value_loss - bonus, {
            "policy_loss": policy_loss,
            "value_loss": value_loss,
            "entropy": entropy,
            "kl": ratio - 1 - log_ratio,
            "clip_fraction": ops.cast(ops.abs(ratio - 1) > settings.clip_range, "float32"),
        }

    def update(self, batch: Batch, updates: int) -> Outcome:
        """`updates` epochs over the rollout."""
        settings, rollout = self.settings, self.memory
        mask, state, episode_start = map(rollout.whole, ("mask", "state", "state_resets"))
        old = self.forward(batch.inputs, **({"state": state} if settings.recurrent else {}))
        then = self.forward(
            batch.next_inputs, ["value"], **({"state": old["next_state"]} if settings.recurrent else {})
        )
        returns = rollout.lambda_returns(batch, then["value"][:, 0], settings.gae_lambda)
        advantages = (returns - old["value"][:, 0]) / self.unit
        self.metrics["explained_variance"] = float(1 - advantages.var() / ((returns / self.unit).var() + 1e-8))
        columns = {
            "inputs": batch.inputs,
            "actions": batch.actions,
            "returns": returns,
            "advantages": (advantages - advantages.mean()) / max(advantages.std(), LEAST_SPREAD),
            "log_probs": self.action_policy.log_prob(old, batch.actions, mask),
            "mask": mask,
            "episode_start": episode_start,
        }
        for _ in range(updates):
            rows = rollout.minibatches(
                settings.batch_size, self.rng, settings.sequence_length if settings.recurrent else 1
            )
            shuffled = {name: None if column is None else column[rows.ravel()] for name, column in columns.items()}
            outcome = self.descend(
                shuffled | {"state": None if state is None else state[rows[..., 0].ravel()]}, len(rows)
            )
        return outcome

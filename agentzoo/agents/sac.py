"""Soft actor-critic with a learned temperature (Haarnoja et al. 2018)."""

import math
from typing import Annotated, Any

import numpy as np
from gymnasium import Space

from agentzoo.agents.agent_settings import OffPolicySettings, Sample
from agentzoo.agents.policy_agent import PolicyAgent
from agentzoo.games.spaces import is_continuous
from agentzoo.learning import Batch, Learner, Outcome, Update, add_dense, add_hidden, add_unit, ops
from agentzoo.policies import Squashed
from agentzoo.settings import Positive, setting


class SACSettings(OffPolicySettings, kw_only=True):
    tau: Annotated[float, setting("How far the target critics move after each update.", gt=0, le=1)] = 0.01
    alpha: Annotated[Positive, setting("The weight of entropy at the start; it is then learned.", "structure")] = 0.01
    target_entropy: Annotated[float, setting("The entropy that alpha aims at, for each number in an action.")] = -1.0
    sample: Sample = False


def soft_target(nets: Any, batch: Any) -> Any:
    """The reward, and then what the lower target critic and the entropy make of an action drawn next."""
    action, log_prob = Squashed.sample(nets.actor(batch.next_inputs), batch.next_noise, ops)
    value = ops.min(nets.target_critics(batch.next_inputs, action=action), axis=1)
    return batch.returns + batch.discounts * (value - ops.exp(nets.log_alpha) * log_prob)


def critic_loss(nets: Any, batch: Any, settings: Any) -> tuple[Any, dict[str, Any]]:
    values = nets.critics(batch.inputs, action=batch.actions)
    return (values - soft_target(nets, batch)[:, None]) ** 2, {"mean_q": values * batch.unit}


def actor_loss(nets: Any, batch: Any, settings: Any) -> tuple[Any, dict[str, Any]]:
    """The actor climbs the critics' mean plus its entropy, and α moves to hold that entropy at its target."""
    action, log_prob = Squashed.sample(nets.actor(batch.inputs), batch.noise, ops)
    alpha = ops.stop_gradient(ops.exp(nets.log_alpha))
    soft_value = ops.mean(nets.critics(batch.inputs, action=action), axis=1) - alpha * log_prob
    excess = ops.stop_gradient(-log_prob - settings.target_entropy * action.shape[1])
    # α's term is zero in value, so that the logged loss is the actor's.
    alpha_loss = (nets.log_alpha - ops.stop_gradient(nets.log_alpha)) * excess
    return alpha_loss - soft_value, {"alpha": alpha, "entropy": -log_prob}


class SACAgent(PolicyAgent):
    """Soft actor-critic, for continuous actions with any bounds."""

    Settings = SACSettings
    main_settings = ("hidden", "learning_rate", "gamma", "updates", "batch_size", "n_step", "sample")
    defaults = {"num_envs": 16, "batch_size": 128, "updates": 32, "n_step": 3, "gradient_clip": None}
    image_defaults = {"hidden": (256,), "batch_size": 64, "updates": 16, "learning_rate": 3e-4, "overlap": True}
    run_defaults = {"steps": 300_000}
    default_capacity = 1_000_000

    @classmethod
    def misfit(cls, observation_space: Space[Any], action_space: Space[Any]) -> str | None:
        if not is_continuous(action_space):
            return f"needs continuous actions, not {action_space}"
        return super().misfit(observation_space, action_space)

    @classmethod
    def recipe(cls, numbers: int, dear_steps: bool) -> dict[str, Any]:
        size = {"hidden": (64, 64), "steps": 100_000} if numbers <= 8 else {}
        dear = {"num_envs": 4, "train_every": 16, "learning_starts": 200, "steps": 50_000} if dear_steps else {}
        return {"scouts": 0.5, "overlap": True, "learning_rate": 1.5e-3, "learning_rate_final": 1e-4} | size | dear

    def build_policy(self, space: Space[Any]) -> Squashed:
        return Squashed(space)

    def build_networks(self) -> dict[str, Any]:
        (actor, design), rng = self.features(), self.rng
        add_hidden(actor, design.hidden, design, rng)
        self.action_policy.add_head(actor, rng)

        critics, design = self.features(layer_norm=True)
        if critics.has_convolutions:  # or the picture would drown the action
            add_hidden(critics, 64, design, rng)
        both = critics.add("Concatenate", [critics.output, critics.add_input("action", (self.action_policy.size,))])
        twins = [add_dense(critics, 1, rng, add_hidden(critics, design.hidden, design, rng, both)) for _ in range(2)]
        critics.add("Concatenate", twins)
        add_unit(critics)
        return {"actor": actor, "critics": critics, "log_alpha": np.full(1, math.log(self.settings.alpha), np.float32)}

    def build_learner(self) -> Learner:
        updates = [Update("critics", critic_loss), Update(("actor", "log_alpha"), actor_loss)]
        return Learner(self.networks, updates, targets=["critics"])

    def update(self, batch: Batch, updates: int) -> Outcome:
        noise, next_noise = (self.action_policy.noise(len(batch.actions), self.rng) for _ in range(2))
        return self.descend(batch.columns(noise=noise, next_noise=next_noise), updates, tau=self.settings.tau)

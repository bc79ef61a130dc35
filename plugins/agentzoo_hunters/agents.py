"""Agents for any team. Members share one network, which is told which member it is, and learn by Q(λ)."""

from typing import Annotated, Any, ClassVar

import numpy as np
from gymnasium import Space, spaces

import agentzoo
from agentzoo.learning import Architecture, add_head, add_hidden, add_normalizer, initial_weights
from agentzoo.models import Network
from agentzoo.teams import JointObservations
from agentzoo_hunters.seats import Hearing, SeatedEnvironments, Seats

#: The layer that holds what a member hears: the mean of the others' messages.
HEARD = "heard"


class IQLAgent(agentzoo.PQNAgent):
    """Independent learners (Tan 1993): each member acts on its own observation and learns from its own reward."""

    hearing: ClassVar[Hearing] = "none"
    defaults = agentzoo.PQNAgent.defaults | {"num_envs": 32, "train_every": 1024, "batch_size": 256, "epochs": 2}
    # A joint step does not say what each member earned, so they learn only in `train`.
    replay, observe = agentzoo.Agent.replay, agentzoo.Agent.observe
    remember = agentzoo.Agent.remember  # type: ignore[assignment]

    @classmethod
    def misfit(cls, observation_space: Space[Any], action_space: Space[Any]) -> str | None:
        if not isinstance(observation_space, JointObservations) or len(observation_space.members) < 2:
            return "plays a team: the joint view of a PettingZoo parallel environment with two or more agents"
        return None if all(member.actions for member in observation_space.members) else "needs discrete actions"

    def network_spaces(self) -> tuple[Space[Any], Space[Any]]:
        self._seats = Seats(self.observation_space, self.action_space, self.hearing)  # type: ignore[arg-type]
        return self._seats.observation_space, self._seats.action_space

    def check_trainable(self) -> None:
        super().check_trainable()
        settings = self.settings
        if settings.action_repeat > 1 or settings.actions or settings.life_loss:
            raise agentzoo.UsageError("A team takes none of action_repeat, actions and life_loss.")

    def reset(self) -> None:
        super().reset()
        self._seen_before: np.ndarray | None = None

    def act(self, observation: Any, mask: Any = None) -> Any:
        joint = self.act_batch(np.reshape(observation, (1, -1)), None if mask is None else [mask])[0]
        # A mask over numbered combinations cannot be shared out among the members.
        return self.first_allowed([joint], mask) if isinstance(self.action_space, spaces.Discrete) else joint

    def act_batch(self, observations: Any, masks: Any = None, slots: Any = None) -> Any:
        seats, now = self._seats, self._seats.apart(np.asarray(observations))
        slots = np.arange(len(now)) if slots is None else slots
        if self._seen_before is None:
            self._seen_before = np.zeros_like(now)
        rows, self._seen_before[slots] = seats.rows(now, self._seen_before[slots]), now
        members = (slots[:, None] * seats.count + np.arange(seats.count)).ravel()
        return seats.joint_actions(super().act_batch(rows, seats.masks(masks, len(now)), members))

    _seated: SeatedEnvironments | None = None
    _restored_before: np.ndarray | None = None

    def environments(self, run: Any) -> Any:
        self._seated = SeatedEnvironments(super().environments(run), self._seats, self._restored_before)
        return self._seated

    def get_state(self) -> dict[str, Any]:
        return super().get_state() | {"before": self._seated.before if self._seated else self._restored_before}

    def set_state(self, state: dict[str, Any]) -> None:
        super().set_state(state)
        self._restored_before = state["before"]


class MessageSettings(agentzoo.PQNSettings, kw_only=True):
    signals: Annotated[int, agentzoo.setting("Values in a message.", "structure", ge=1, le=1024)] = 4
    mute: Annotated[bool, agentzoo.setting("Zero the messages, to see what they are worth.", "user")] = False


class CDPGAgent(IQLAgent):
    """A second network turns what each partner sees into a message, and learns from the receiver's TD gradient."""

    Settings = MessageSettings
    hearing: ClassVar[Hearing] = "now"

    def build_network(self, design: Architecture) -> Network:
        if design.history > 1:
            raise agentzoo.UsageError("Agents with messages take no history.")
        network, members = Network(self._seats.observation_space.shape), self._seats.count
        if design.normalize:
            add_normalizer(network)
        own, others = self._sources(network, network.add("Reshape", target_shape=(members, -1)), design)
        weights = initial_weights((network.shapes[others][-1], self.settings.signals), self.rng)
        network.add("Dense", [others], weights, units=self.settings.signals, activation="tanh", name="messages")
        network.add("GlobalAveragePooling1D")
        network.add("Concatenate", [own, network.add("Rescaling", name=HEARD)])
        for units in self._receiver_widths(design):
            add_hidden(network, units, design, self.rng)
        add_head(network, int(self._seats.action_space.n), design, self.rng)
        return network

    def _sources(self, network: Network, seen: str, design: Architecture) -> tuple[str, str]:
        """The layers that hold the member's own features, and those that the others' messages are made from."""
        own, _ = _own_and_others(network, seen)
        return own, add_hidden(network, design.hidden[0] // 2 if design.hidden else 64, design, self.rng)

    def _receiver_widths(self, design: Architecture) -> tuple[int, ...]:
        return design.hidden

    @property
    def network(self) -> Network:
        network = super().network
        if heard := network.find(HEARD):
            heard.op.scale = float(not self.settings.mute)  # type: ignore[attr-defined]
        return network


class DIALAgent(CDPGAgent):
    """Each Q-network also emits a message. It arrives a step later, and the receiver's gradient flows back through it.

    After Foerster et al. 2016. A message joins after the first hidden layer, so none is passed on.
    """

    hearing: ClassVar[Hearing] = "before"

    def _sources(self, network: Network, seen: str, design: Architecture) -> tuple[str, str]:
        return _own_and_others(network, add_hidden(network, (*design.hidden, 64)[0], design, self.rng))

    def _receiver_widths(self, design: Architecture) -> tuple[int, ...]:
        return design.hidden[1:] or design.hidden


def _own_and_others(network: Network, members: str) -> tuple[str, str]:
    network.add("Cropping1D", [members], cropping=(0, network.shapes[members][0] - 1))
    return network.add("Flatten"), network.add("Cropping1D", [members], cropping=(1, 0))

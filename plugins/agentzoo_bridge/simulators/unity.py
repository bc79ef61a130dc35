"""One agent of one behaviour of a Unity ML-Agents build."""

from __future__ import annotations

import subprocess
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

#: Ticks of the scene that may pass without the agent asking for a decision.
MAX_IDLE_TICKS = 10_000


def _launch(build: str, seed: int, graphics: bool, time_scale: float) -> Any:
    import grpc
    from mlagents_envs import env_utils, rpc_communicator
    from mlagents_envs.environment import UnityEnvironment
    from mlagents_envs.side_channel.engine_configuration_channel import EngineConfigurationChannel

    class Loopback(rpc_communicator.RpcCommunicator):
        """The stock one listens on every interface, at a fixed port that a second copy would fight over."""

        def create_server(self) -> None:
            self.server = grpc.server(ThreadPoolExecutor(4), options=[("grpc.max_receive_message_length", -1)])
            self.unity_to_external = rpc_communicator.UnityToExternalServicerImplementation()
            rpc_communicator.add_UnityToExternalProtoServicer_to_server(self.unity_to_external, self.server)
            self.port = self.server.add_insecure_port("localhost:0")
            self.server.start()
            self.is_open = True

        def poll_for_timeout(self, check_player: Any = None) -> None:
            while not self.unity_to_external.parent_conn.poll(0.2):  # our parent keeps the time
                check_player()

    player = env_utils.validate_environment_path(build) or build
    # The stock launcher starts a session of its own, where the player would outlive this process.
    env_utils.launch_executable = lambda name, arguments: subprocess.Popen([player, *arguments])
    communicator = Loopback()
    UnityEnvironment._get_communicator = staticmethod(lambda *ignored: communicator)
    engine = EngineConfigurationChannel()
    engine.set_configuration_parameters(time_scale=time_scale)
    return UnityEnvironment(
        build, base_port=communicator.port, seed=seed, no_graphics=not graphics, side_channels=[engine]
    )


class Simulator:
    def __init__(self, behavior: str | None, win_reward: float, **launch: Any):
        self.scene = _launch(**launch)
        self.scene.reset()
        self._win_reward = win_reward
        for _ in range(MAX_IDLE_TICKS):  # a behaviour is announced with its first decision
            known = sorted(self.scene.behavior_specs)
            matching = [name for name in known if behavior in (None, name, name.partition("?")[0])]
            if matching:
                break
            self.scene.step()
        if len(matching) != 1:
            raise ValueError(f"choose a behaviour with --env-arg behavior=NAME; the build has {', '.join(known)}")
        self._name = matching[0]
        self._spec = self.scene.behavior_specs[self._name]
        self._agent = None

    def spaces(self) -> list[Any]:
        seen = [
            ["Box", *((0, 1) if len(sensor.shape) == 3 else (-np.inf, np.inf)), list(sensor.shape), "float32"]
            for sensor in self._spec.observation_specs
        ]
        size, branches = self._spec.action_spec
        done: list[Any] = [["Box", -1, 1, [size], "float32"]] if size else []
        if branches:
            done.append(["Discrete", branches[0]] if len(branches) == 1 else ["MultiDiscrete", list(branches)])
        return [parts[0] if len(parts) == 1 else ["Tuple", parts] for parts in (seen, done)]

    def reset(self, seed: int) -> tuple[Any, dict[str, Any]]:
        self._agent = None
        self.scene.reset()
        observation, _, _, _, info = self._next_turn()
        return observation, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        spec = self._spec.action_spec
        parts = list(action) if spec.continuous_size and spec.discrete_size else [action]
        chosen = spec.empty_action(1)
        if spec.continuous_size:
            chosen.continuous[0] = parts[0]
        if spec.discrete_size:
            chosen.discrete[0] = parts[-1]
        self.scene.set_action_for_agent(self._name, self._agent, chosen)
        self.scene.step()
        return self._next_turn()

    def close(self) -> None:
        self.scene.close()

    def _next_turn(self) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Let the scene run until our agent's episode ends or it wants a decision."""
        for _ in range(MAX_IDLE_TICKS):
            deciding, ended = self.scene.get_steps(self._name)
            if self._agent is None and len(deciding):
                self._agent, ended = deciding.agent_id[0], ()
            # An agent that ended may already be asking for its next episode's first decision.
            over = self._agent in ended
            if over or self._agent in deciding:
                turn = (ended if over else deciding)[self._agent]
                observation = turn.obs[0] if len(turn.obs) == 1 else turn.obs
                reward = float(turn.reward + turn.group_reward)
                if over:
                    cut = bool(turn.interrupted)
                    return observation, reward, not cut, cut, {"won": not cut and reward > self._win_reward}
                info = {"action_mask": (~np.concatenate(turn.action_mask)).astype(np.int8)} if turn.action_mask else {}
                return observation, reward, False, False, info
            self.scene.step()
        raise RuntimeError(f"the agent asked for no decision in {MAX_IDLE_TICKS} ticks")

"""A stand-in for a Unity player, which speaks the real gRPC protocol. It runs under the Python of mlagents-envs.

The game: walk from cell 0 to cell 3 (+1 and the end), within 6 moves. Actions are stay, forward and a jump that is
always masked. Our agent decides on every second tick; a bystander with the same behaviour decides on the others.
"""

import os
import sys
import time

import grpc
from mlagents_envs.communicator_objects import command_pb2, unity_message_pb2, unity_to_external_pb2_grpc

BEHAVIOR, WALKER, BYSTANDER = "Walker?team=0", 7, 8


def message(agents, announce=False):
    sent = unity_message_pb2.UnityMessageProto()
    sent.header.status = 200
    if announce:
        brain = sent.unity_output.rl_initialization_output.brain_parameters.add(brain_name=BEHAVIOR)
        brain.action_spec.num_discrete_actions = 1
        brain.action_spec.discrete_branch_sizes.append(3)
    for position, fields in agents:
        info = sent.unity_output.rl_output.agentInfos[BEHAVIOR].value.add(action_mask=[False, False, True], **fields)
        info.observations.add(shape=[1], name="position").float_data.data.append(position)
    return sent


def main():
    port = sys.argv[sys.argv.index("--mlagents-port") + 1]
    channel = grpc.insecure_channel(f"localhost:{port}", [("grpc.enable_http_proxy", 0)])
    exchange = unity_to_external_pb2_grpc.UnityToExternalProtoStub(channel).Exchange
    hello = message([])
    hello.unity_output.rl_initialization_output.communication_version = "1.5.0"
    hello.unity_output.rl_initialization_output.capabilities.baseRLCapabilities = True
    exchange(hello)
    reply, position, moves, waiting = exchange(message([])), 0, 0, WALKER
    while reply.header.status == 200:
        order = reply.unity_input.rl_input
        if order.command == command_pb2.RESET:
            position, moves, waiting, agents = 0, 0, WALKER, [(0, {"id": WALKER})]
        elif waiting == WALKER:
            (action,) = order.agent_actions[BEHAVIOR].value[0].discrete_actions
            assert action != 2, "a masked action was taken"
            time.sleep(float(os.environ.get("PLAYER_DELAY", 0)))
            position, moves, waiting, agents = position + action, moves + 1, BYSTANDER, [(-1, {"id": BYSTANDER})]
        else:
            waiting, agents = WALKER, [(position, {"id": WALKER, "reward": -0.25})]
            if position == 3 or moves == 6:  # as in Unity, the next episode's first decision comes in the same tick
                ending = {"id": WALKER, "done": True, "max_step_reached": position < 3, "reward": float(position == 3)}
                agents = [(position, ending), (0, {"id": WALKER})]
        reply = exchange(message(agents, announce=order.command == command_pb2.RESET))


main()

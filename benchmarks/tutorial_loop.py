"""act, remember and replay(32) on every step: agentzoo against the same loop on predict and train_on_batch."""

import collections
import random
import time

import gymnasium
import numpy as np

import agentzoo
from agentzoo.learning.backend.startup import keras

HIDDEN, GAMMA, EPSILON, WARM_UP = (128, 128), 0.99, 0.1, 40


class KerasDQN:
    """The fast way to write the tutorial: whole batches, where many call `predict` for each transition."""

    def __init__(self):
        hidden = [keras.layers.Dense(units, "relu") for units in HIDDEN]
        self.model = keras.Sequential([keras.Input((4,)), *hidden, keras.layers.Dense(2)])
        self.model.compile("adam", "mse")
        self.target = keras.models.clone_model(self.model)
        self.memory = collections.deque(maxlen=100_000)

    def act(self, state):
        if random.random() < EPSILON:
            return random.randrange(2)
        return int(self.model.predict(state[None], verbose=0).argmax())

    def remember(self, *transition):
        self.memory.append(transition[:5])

    def replay(self, size):
        if len(self.memory) >= size:
            states, actions, rewards, following, ended = map(
                np.array, zip(*random.sample(self.memory, size), strict=True)
            )
            goals = self.model.predict(states, verbose=0)
            goals[np.arange(size), actions] = rewards + GAMMA * ~ended * self.target.predict(following, verbose=0).max(
                1
            )
            self.model.train_on_batch(states, goals)


def steps_per_second(agent, steps):
    env = gymnasium.make("CartPole-v1")
    state, _ = env.reset(seed=0)
    for step in range(WARM_UP + steps):
        if step == WARM_UP:
            started = time.perf_counter()
        action = agent.act(state)
        following, reward, terminated, truncated, _ = env.step(action)
        agent.remember(state, action, reward, following, terminated, truncated)
        agent.replay(32)
        state = env.reset()[0] if terminated or truncated else following
    return steps / (time.perf_counter() - started)


if __name__ == "__main__":
    ours = steps_per_second(agentzoo.DQNAgent(4, 2, hidden=HIDDEN, epsilon=EPSILON), 5000)
    theirs = steps_per_second(KerasDQN(), 60)
    print(f"agentzoo {ours:,.0f} steps/s, Keras {theirs:.1f} steps/s: {ours / theirs:.0f}×")

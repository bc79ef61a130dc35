"""The exact values of tabular games."""

import functools

import numpy as np

CARDS = {value: (4 if value == 10 else 1) / 13 for value in range(1, 11)}


def table_values(env, agent):
    """The agent's expected return and the optimum within the time limit, from the environment's own table."""
    inner = env.unwrapped
    states, actions = env.observation_space.n, env.action_space.n
    moves, pay = np.zeros((states, actions, states)), np.zeros((states, actions))
    for state, action in np.ndindex(states, actions):
        for chance, following, reward, terminated in inner.P[state][action]:
            moves[state, action, following] += chance * (not terminated)
            pay[state, action] += chance * reward
    mask_of = getattr(inner, "action_mask", lambda state: None)
    policy = [agent.act(state, mask_of(state)) for state in range(states)]
    achieved, best = np.zeros(states), np.zeros(states)
    for _ in range(env.spec.max_episode_steps):
        achieved = (pay + moves @ achieved)[np.arange(states), policy]
        best = (pay + moves @ best).max(axis=1)
    return inner.initial_state_distrib @ achieved, inner.initial_state_distrib @ best


def blackjack_values(agent):
    """The same for Blackjack-v1, where a natural beats any other 21. A hand is (hard total, has an ace)."""

    def total(hand):
        return hand[0] + 10 if hand[1] and hand[0] <= 11 else hand[0]

    def drawn(hand):
        return [((hand[0] + card, hand[1] or card == 1), chance) for card, chance in CARDS.items()]

    @functools.cache
    def against(score, dealer):
        if total(dealer) < 17:
            return sum(chance * against(score, hand) for hand, chance in drawn(dealer))
        return 1 if total(dealer) > 21 else np.sign(score - total(dealer))

    @functools.cache
    def value(hand, shown, natural, optimal):
        if hand[0] > 21:
            return -1
        dealers = drawn((shown, shown == 1))
        stick = sum(p * (total(dealer) != 21 if natural else against(total(hand), dealer)) for dealer, p in dealers)
        hit = sum(chance * value(following, shown, False, optimal) for following, chance in drawn(hand))
        return (
            max(stick, hit) if optimal else (stick, hit)[agent.act((total(hand), shown, int(total(hand) != hand[0])))]
        )

    deals = [(hand, p * q) for first, p in drawn((0, False)) for hand, q in drawn(first)]
    return tuple(
        sum(p * q * value(hand, shown, total(hand) == 21, optimal) for hand, p in deals for shown, q in CARDS.items())
        for optimal in (False, True)
    )

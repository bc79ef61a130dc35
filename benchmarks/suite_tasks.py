"""The suite's tasks, and RL Baselines3 Zoo's settings for them under Stable-Baselines3's names."""

from typing import NamedTuple

from rl_zoo import HIDDEN, SETTINGS, STEPS


class Task(NamedTuple):
    target: float
    #: Whether our recipes were tuned on it.
    tuned: bool
    continuous: bool = False
    #: Importing it registers the id.
    module: str = ""


TASKS = {
    "CartPole-v1": Task(475, True),
    "MountainCar-v0": Task(-110, True),
    "MountainCarContinuous-v0": Task(90, True, True),
    "Pendulum-v1": Task(-200, True, True),
    "LunarLander-v3": Task(200, True),
    "Hopper-v5": Task(2500, True, True),
    "MiniGrid-DoorKey-5x5-v0": Task(0.9, True, module="minigrid"),
    "Acrobot-v1": Task(-85, False),
    "LunarLanderContinuous-v3": Task(200, False, True),
    "BipedalWalker-v3": Task(280, False, True),
    "HalfCheetah-v5": Task(5000, False, True),
    "MiniGrid-DoorKey-6x6-v0": Task(0.9, False, module="minigrid"),
    "MinAtar/Breakout-v1": Task(10, False, module="minatar_ids"),
    "popgym-RepeatPreviousEasy-v0": Task(0.9, False, module="popgym"),
}


def _rows(names, rows):
    return {env: dict(zip(names.split(), values, strict=True)) for env, values in rows.items()}


def _with(settings, extras):
    return {env: values | extras.get(env, {}) for env, values in settings.items()}


_LANDER, _DOOR = (
    (16, False, 1024, 64, 4, 0.999, 0.98, 3e-4, 0.2, 0.01),
    (8, True, 128, 64, 10, 0.99, 0.95, 2.5e-4, 0.2, 0),
)
_WIDE = {"log_std_init": -2, "ortho_init": False, "activation_fn": "relu", "net_arch": [256, 256]}
#: A name in `falling` goes linearly to zero over `horizon` steps.
PPO = _with(
    _rows(
        "n_envs normalize n_steps batch_size n_epochs gamma gae_lambda learning_rate clip_range ent_coef",
        {
            "CartPole-v1": (8, False, 32, 256, 20, 0.98, 0.8, 1e-3, 0.2, 0),
            "MountainCar-v0": (16, True, 16, 64, 4, 0.99, 0.98, 3e-4, 0.2, 0),
            "MountainCarContinuous-v0": (1, True, 8, 256, 10, 0.9999, 0.9, 7.77e-5, 0.1, 0.00429),
            "Pendulum-v1": (4, False, 1024, 64, 10, 0.9, 0.95, 1e-3, 0.2, 0),
            "Acrobot-v1": (16, True, 256, 64, 4, 0.99, 0.94, 3e-4, 0.2, 0),
            "LunarLander-v3": _LANDER,
            "LunarLanderContinuous-v3": _LANDER,
            "BipedalWalker-v3": (32, True, 2048, 64, 10, 0.999, 0.95, 3e-4, 0.18, 0),
            "Hopper-v5": (1, True, 512, 32, 5, 0.999, 0.99, 9.80828e-5, 0.2, 0.00229519),
            "HalfCheetah-v5": (1, True, 512, 64, 20, 0.98, 0.92, 2.0633e-5, 0.1, 0.000401762),
            "MiniGrid-DoorKey-5x5-v0": _DOOR,
            "MiniGrid-DoorKey-6x6-v0": _DOOR,
        },
    ),
    {
        "CartPole-v1": {"falling": ("learning_rate", "clip_range"), "horizon": 100_000},
        "MountainCarContinuous-v0": {"max_grad_norm": 5, "vf_coef": 0.19, "use_sde": True}
        | {"policy_kwargs": {"log_std_init": -3.29, "ortho_init": False}},
        "Pendulum-v1": {"use_sde": True, "sde_sample_freq": 4},
        "Hopper-v5": {"max_grad_norm": 0.7, "vf_coef": 0.835671, "policy_kwargs": _WIDE},
        "HalfCheetah-v5": {"max_grad_norm": 0.8, "vf_coef": 0.58096, "policy_kwargs": _WIDE},
    },
)
SAC = _with(
    _rows(
        "learning_rate buffer_size batch_size gamma tau train_freq gradient_steps learning_starts",
        {
            "MountainCarContinuous-v0": (3e-4, 50_000, 512, 0.9999, 0.01, 32, 32, 0),
            "Pendulum-v1": (1e-3, 10**6, 256, 0.99, 0.005, 1, 1, 100),
            "LunarLanderContinuous-v3": (7.3e-4, 10**6, 256, 0.99, 0.01, 1, 1, 10_000),
            "BipedalWalker-v3": (7.3e-4, 300_000, 256, 0.98, 0.02, 64, 64, 10_000),
            "Hopper-v5": (3e-4, 10**6, 256, 0.99, 0.005, 1, 1, 10_000),
            "HalfCheetah-v5": (3e-4, 10**6, 256, 0.99, 0.005, 1, 1, 10_000),
        },
    ),
    {
        "MountainCarContinuous-v0": {"ent_coef": 0.1, "use_sde": True}
        | {"policy_kwargs": {"log_std_init": -3.67, "net_arch": [64, 64]}},
        "LunarLanderContinuous-v3": {"falling": ("learning_rate",), "horizon": 500_000}
        | {"policy_kwargs": {"net_arch": [400, 300]}},
        "BipedalWalker-v3": {"use_sde": True, "policy_kwargs": {"log_std_init": -3, "net_arch": [400, 300]}},
    },
)
_THEIR_NAMES = {"target_every": "target_update_interval", "train_every": "train_freq", "updates": "gradient_steps"}
_THEIR_NAMES |= {"epsilon_fraction": "exploration_fraction", "epsilon_final": "exploration_final_eps"}
DQN = {
    env: {_THEIR_NAMES.get(name, name): value for name, value in settings.items()}
    | {"horizon": STEPS[env], "policy_kwargs": {"net_arch": HIDDEN}}
    for env, settings in SETTINGS.items()
}


def peers_for(env):
    """Each is `library/algorithm`. The likeliest winners come first, since each then cuts the others short."""
    off_policy = "SAC" if TASKS[env].continuous else "DQN"
    remembering = ["sb3_contrib/RecurrentPPO"] * (TASKS[env].module == "popgym")
    return remembering + [
        f"{library}/{name}" for library in ("sbx", "stable_baselines3") for name in ("PPO", off_policy)
    ]


def settings_for(algorithm, env):
    defaults = {"normalize": True} if "PPO" in algorithm else {}
    return dict({"PPO": PPO, "SAC": SAC, "DQN": DQN}.get(algorithm, {}).get(env, defaults))

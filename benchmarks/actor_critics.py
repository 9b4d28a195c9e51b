"""Steps a second: a2c and ddpg beside Stable-Baselines3, and a3c with one worker and with two.

Run it on an idle machine: python benchmarks/actor_critics.py. It needs the `bench` extra.
"""

import time
from statistics import median
from typing import Any

import numpy as np
import torch
from stable_baselines3 import A2C, DDPG
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.noise import NormalActionNoise

from tinyiborm.experiments.plans import Plan
from tinyiborm.sweeps.tables import table

NETWORKS = {"net_arch": [64, 64], "activation_fn": torch.nn.ReLU}


def ours(algo: str, **settings: Any) -> tuple[float, Any]:
    """Timed from the first round's end, so that starting processes doesn't count."""
    method = Plan.make(algo, **settings).build()
    marks = [(time.perf_counter(), method.done) for _ in method.train()]
    return (marks[-1][1] - marks[0][1]) / (marks[-1][0] - marks[0][0]), method


def theirs(model: Any, steps: int) -> float:
    began = time.perf_counter()
    model.learn(steps)
    return model.num_timesteps / (time.perf_counter() - began)


def a2c() -> tuple[float, float]:
    speed, method = ours("a2c", env="CartPole-v1", steps=30_000)
    n_steps = round(method.done / method.optimizer.steps / 8)  # as many steps for each update
    envs = make_vec_env("CartPole-v1", 8)
    model = A2C("MlpPolicy", envs, n_steps=n_steps, use_rms_prop=False, policy_kwargs=NETWORKS)
    return speed, theirs(model, 30_000)


def ddpg() -> tuple[float, float]:
    noise = NormalActionNoise(np.zeros(1), np.full(1, 0.2))
    options = {"batch_size": 64, "learning_starts": 0, "action_noise": noise}
    model = DDPG("MlpPolicy", "Pendulum-v1", policy_kwargs=dict(NETWORKS), **options)
    return ours("ddpg", steps=1000, warmup=0)[0], theirs(model, 1000)


def a3c() -> tuple[float, ...]:
    return tuple(ours("a3c", env="CartPole-v1", steps=100_000, workers=n)[0] for n in (2, 1))


if __name__ == "__main__":
    torch.set_num_threads(1)
    races = {"a2c, and SB3's": a2c, "ddpg, and SB3's": ddpg, "a3c: two workers, and one": a3c}
    rows = []
    for name, race in races.items():
        first, second = map(median, zip(*(race() for _ in range(3)), strict=True))
        rows.append([name, f"{first:,.0f}", f"{second:,.0f}", f"{first / second:.2f}"])
    print(table(["steps a second", "first", "second", "ratio"], rows))

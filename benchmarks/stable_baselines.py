"""Our whole commands beside Stable-Baselines3: python benchmarks/stable_baselines.py OUT.

Run it on an idle Linux machine, with the `bench` extra. It writes OUT/stable-baselines.csv.
Our time includes start-up, the tests during training, the final test and saving the run.
Stable-Baselines3 only trains. Its slowest settings train for a share of our steps, and their
training time is scaled up to the whole.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tinyiborm.common.files import write_csv

PROGRAM = """
import time
import numpy, torch
from stable_baselines3 import DQN, PPO, TD3
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.noise import OrnsteinUhlenbeckActionNoise as Noise
from stable_baselines3.common.vec_env import VecNormalize

torch.set_num_threads(1)
envs = lambda count: make_vec_env("{env}", count, seed=0)
model = {model}
began = time.perf_counter()
model.learn({steps})
print(time.perf_counter() - began)
"""
# "Like" settings have our networks, batches and numbers of updates. TD3 with one critic is DDPG
# with a delayed actor, as ours is. The usual settings are the RL Baselines3 Zoo's for DQN, and the
# library's own for PPO.
LIKE_DQN = """DQN("MlpPolicy", envs(8), learning_rate=1e-3, batch_size=128, learning_starts=200,
    train_freq=1, gradient_steps=2, n_steps=3, buffer_size=200_000, target_update_interval=400,
    exploration_fraction=0.2, policy_kwargs=dict(net_arch=[128, 128]), seed=0)"""
USUAL_DQN = """DQN("MlpPolicy", envs(1), learning_rate=6.3e-4, batch_size=128, learning_starts=0,
    train_freq=4, gradient_steps=-1, buffer_size=50_000, target_update_interval=250,
    exploration_fraction=0.12, exploration_final_eps=0.1,
    policy_kwargs=dict(net_arch=[256, 256]), seed=0)"""
LIKE_DDPG = """TD3("MlpPolicy", envs(8), learning_rate=1e-3, batch_size=128, learning_starts=200,
    train_freq=1, gradient_steps=4, n_steps=3, tau=0.01, target_policy_noise=0,
    action_noise=Noise(numpy.zeros(2), numpy.full(2, 0.3)),
    policy_kwargs=dict(net_arch=[128, 128], n_critics=1), seed=0)"""
LIKE_PPO = """PPO("MlpPolicy", VecNormalize(envs(16)), n_steps=128, batch_size=512, n_epochs=6,
    learning_rate=1.5e-3, gamma=0.995, policy_kwargs=dict(activation_fn=torch.nn.ReLU), seed=0)"""
USUAL_PPO = """PPO("MlpPolicy", envs(1), seed=0)"""
# For each method and task: our default steps, and each rival's model with its share of those steps.
RACES = {
    ("dqn", "LunarLander-v3"): (200_000, {"like": (LIKE_DQN, 0.25), "usual": (USUAL_DQN, 0.05)}),
    ("ddpg", "LunarLanderContinuous-v3"): (200_000, {"like": (LIKE_DDPG, 0.1)}),
    ("ppo", "HalfCheetah-v5"): (1_000_000, {"like": (LIKE_PPO, 0.25), "usual": (USUAL_PPO, 0.05)}),
}


def timed(*words: str) -> tuple[float, str]:
    """The seconds that a Python process takes, and what it prints."""
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        done = subprocess.run([sys.executable, *words], cwd=folder, check=True, capture_output=True)
        return time.perf_counter() - began, done.stdout.decode()


def race(algo: str, env: str) -> list[dict[str, object]]:
    steps, rivals = RACES[algo, env]
    command = "train", "--algo", algo, "--env", env, "--steps", str(steps)
    ours, rows = timed("-m", "tinyiborm", *command)[0], []
    for settings, (model, share) in rivals.items():
        whole, printed = timed("-c", PROGRAM.format(env=env, model=model, steps=int(share * steps)))
        training = float(printed.split()[-1])
        theirs = whole - training + training / share
        rows.append(
            {"algo": algo, "env": env, "steps": steps, "settings": settings, "share": share}
            | {"our_seconds": round(ours, 1), "their_seconds": round(theirs, 1)}
            | {"ratio": round(ours / theirs, 2)}
        )
        print(rows[-1], flush=True)
    return rows


if __name__ == "__main__":
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])  # All get the same one core.
    rows = [row for algo, env in RACES for row in race(algo, env)]
    write_csv(Path(sys.argv[1], "stable-baselines.csv"), rows)

"""A million steps of LunarLander: our whole command, beside Stable-Baselines3 and the bare task.

Run it on an idle Linux machine: python benchmarks/lander.py OUT. It needs stable-baselines3 and
box2d, and writes OUT/lander.csv.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tinyiborm.common.files import write_csv

# These are the settings that the RL Baselines3 Zoo has for PPO on this task. It isn't even tested.
STABLE_BASELINES = """
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env

torch.set_num_threads(1)
settings = dict(n_steps=1024, batch_size=64, n_epochs=4)
settings |= dict(gae_lambda=0.98, gamma=0.999, ent_coef=0.01)
PPO("MlpPolicy", make_vec_env("LunarLander-v3", 16, seed=0), seed=0, **settings).learn(1_000_000)
"""
BARE = """
import gymnasium, numpy

env = gymnasium.make("LunarLander-v3", disable_env_checker=True)
env.reset(seed=0)
for action in numpy.random.default_rng(0).integers(4, size=1_000_000).tolist():
    if any(env.step(action)[2:4]):
        env.reset()
"""
PROGRAMS = {
    "tinyiborm": ["-m", "tinyiborm", "train", "--algo", "ppo", "--env", "LunarLander-v3"],
    "stable-baselines3": ["-c", STABLE_BASELINES],
    "the bare task, at random": ["-c", BARE],
}


def seconds(words: list[str]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        subprocess.run([sys.executable, *words], cwd=folder, check=True, capture_output=True)
        return time.perf_counter() - began


if __name__ == "__main__":
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])  # All get the same one core.
    rows = [{"program": name, "seconds": seconds(words)} for name, words in PROGRAMS.items()]
    write_csv(Path(sys.argv[1], "lander.csv"), rows)
    print(*rows, sep="\n")

"""IBORM and independent Q-learning on three outside tasks, beside standing still and random play.

python benchmarks/outside_tasks.py OUT, in about 15 core-minutes. It needs the `dev` extra.
"""

import sys
from pathlib import Path

import numpy as np

import tinyiborm
from tinyiborm.envs import make_task
from tinyiborm.envs.returns import score_returns
from tinyiborm.sweeps.tables import table

ENVS = (
    "lbforaging:Foraging-5x5-2p-1f-v3",
    "mpe2.simple_spread_v4",
    "mpe2.simple_speaker_listener_v4",
)
EPISODES = 300


def trained(out: Path, algo: str, env: str, seed: int) -> str:
    folder = out / f"{algo}-{env.replace(':', '-')}-{seed}"
    tinyiborm.train(algo, folder, resume=folder.exists(), env=env, seed=seed)
    return f"{tinyiborm.evaluate(folder, EPISODES)['team_return']:.2f}"


def stand_still(task: tinyiborm.Task) -> np.ndarray:
    """Action 0 does nothing in all three."""
    return np.zeros(task.observe().own.shape[:2], int)


def row(out: Path, env: str) -> list[str]:
    still = score_returns(make_task(env), stand_still, EPISODES, 0, lambda *_: None)
    fixed = (f"{found['team_return']:.2f}" for found in (still["baselines"]["random"], still))
    learned = (", ".join(trained(out, a, env, seed) for seed in range(3)) for a in ("iborm", "dqn"))
    return [env, *fixed, *learned]


if __name__ == "__main__":
    header = ["team return", "random", "standing still", "iborm", "dqn"]
    print(table(header, [row(Path(sys.argv[1]), env) for env in ENVS]))

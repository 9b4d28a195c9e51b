"""Seconds and memory of whole commands, beside the time that lbforaging needs for random play.

Run it on an idle Linux machine: python benchmarks/commands.py. It needs the `dev` extra.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator

import gymnasium
import numpy as np

import tinyiborm
from tinyiborm.lab.sweeps.tables import table

BOARD, COOP = "--env foraging-8x8-2p-3f", "--env foraging-7x7-2p-3f-coop"
COMMANDS = [
    f"train --algo ppo {BOARD} --view raw",
    f"train --algo vdn {BOARD}",
    f"train --algo iborm {BOARD}",
    "train --algo ppo --env levers",
    "train --preset fast",
    "train --preset stable",
    "eval pretrained:iborm --episodes 10000",
    "crossplay pool6 top bottom left right nearest farthest --out matrix",
    f"train --algo ppo {COOP} --steps 200000 --partners pool3",
    f"train --algo ppo {COOP} --steps 200000 --partners pool50",
]


def measure(command: str) -> tuple[float, float]:
    """Its seconds, and its peak MB."""
    began, words = time.perf_counter(), [sys.executable, "-m", "tinyiborm", *command.split()]
    process = subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert not status, command
    return time.perf_counter() - began, usage.ru_maxrss / 1024


def random_play_seconds(sample: int = 50_000) -> float:
    """For a million steps, scaled up from a sample. No wrapper or sampling slows it down."""
    env = gymnasium.make("lbforaging:Foraging-8x8-2p-3f-v3").unwrapped
    env.reset(seed=0)
    plan = np.random.default_rng(0).integers(6, size=(sample, 2)).tolist()
    began = time.perf_counter()
    for actions in plan:
        if env.step(actions)[2]:
            env.reset()
    return (time.perf_counter() - began) * 1e6 / sample


def rows() -> Iterator[list[str]]:
    for command in COMMANDS:
        seconds, peak = measure(command)
        ratio = f"{seconds / random_play_seconds():.3f}" if BOARD in command else ""
        yield [command, f"{seconds:.1f}", f"{peak:.0f}", ratio]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for size in (3, 6, 50):  # Partners that are barely trained cost as much as good ones.
            tinyiborm.sweep(f"pool{size}", algo="dqn", env=COOP[6:], steps=1, seed=range(size))
        print(table(["command", "seconds", "peak MB", "÷ random play"], rows()))

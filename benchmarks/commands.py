"""Every command beside its Python function, on a small and a large input; and the adapters' cost.

Run it on an idle machine: python benchmarks/commands.py. It needs the `dev` extra.
"""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import tinyiborm
from tinyiborm.common.settings import as_typed
from tinyiborm.envs import make_task
from tinyiborm.envs.protocol import Rollout, random_actions
from tinyiborm.sweeps.tables import table

# The command, its arguments and its flags. A name ending in @ is made anew for each timing.
CALLS: list[tuple[str, tuple[str, ...], dict]] = [
    ("train", (), {"out": "small@", "agents": 2, "episodes": 200}),
    ("train", (), {"out": "large@", "agents": 8, "episodes": 1000}),
    ("eval", ("small1",), {"episodes": 100}),
    ("eval", ("large1",), {"episodes": 10_000}),
    ("eval", ("rank",), {"agents": 7, "episodes": 100_000}),
    ("plot", ("small1",), {"out": "a.png"}),
    ("plot", ("pretrained:iborm",), {"out": "a.png"}),
    ("render", ("rank",), {"out": "a.png", "agents": 2}),
    ("render", ("rank",), {"out": "a.gif", "agents": 30}),
    ("sweep", (), {"out": "one@", "algo": "dqn", "episodes": 100}),
    ("sweep", (), {"out": "many@", "algo": "dqn", "episodes": 100, "seed": range(20)}),
    ("export", ("small1",), {"out": "small.npz"}),
    ("export", ("large1",), {"out": "large.npz"}),
    ("check-port", ("large.npz", "large.npz"), {}),
]
ENVIRONMENTS = "CartPole-v1", "lbforaging:Foraging-8x8-2p-3f-v3", "mpe2.simple_spread_v4"


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def time_call(command: str, arguments: tuple[str, ...], options: dict) -> list[str]:
    def numbered(number: str) -> dict:
        return {k: v.replace("@", number) if isinstance(v, str) else v for k, v in options.items()}

    typed = {k: f"0-{v[-1]}" if isinstance(v, range) else v for k, v in numbered("1").items()}
    line = " ".join([command, *arguments, *(as_typed(*item) for item in typed.items())])
    words = [sys.executable, "-m", "tinyiborm", *shlex.split(line)]
    function = getattr(tinyiborm, {"eval": "evaluate"}.get(command, command).replace("-", "_"))
    whole = seconds(partial(subprocess.run, words, check=True, capture_output=True))
    return [line, f"{whole:.2f}", f"{seconds(partial(function, *arguments, **numbered('2'))):.2f}"]


def time_adapter(name: str, episodes: int) -> list[str]:
    """Random play through the adapter and the gate, less the time inside the environments."""
    task, rng, inside, steps = make_task(name), np.random.default_rng(0), 0.0, 0

    def timed(call: Callable, *args: object, **options: object) -> object:
        nonlocal inside
        began, result = time.perf_counter(), call(*args, **options)
        inside += time.perf_counter() - began
        return result

    def play() -> Iterator[dict]:
        task.reset(rng, episodes)
        return Rollout(task, episodes).transitions(lambda seen: random_actions(task, seen.own, rng))

    task.reset(rng, episodes)
    for env in task.inner.pool:
        env.reset, env.step = partial(timed, env.reset), partial(timed, env.step)
    began = time.perf_counter()
    while steps < 3000:
        steps += sum(len(rows["action"]) for rows in play()) // task.learners
    ours = time.perf_counter() - began - inside
    return [name, str(episodes), *(f"{1e6 * part / steps:.0f}" for part in (inside, ours))]


if __name__ == "__main__":
    rows = [time_adapter(name, episodes) for name in ENVIRONMENTS for episodes in (1, 16)]
    print(table(["environment", "side by side", "its own µs a step", "ours on top"], rows))
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        print(table(["call", "command, s", "function, s"], [time_call(*call) for call in CALLS]))

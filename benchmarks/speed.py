"""Ours beside eager PyTorch, compiled JAX and the bare matrix products, interleaved on one core.

Run it on an idle machine: python benchmarks/speed.py. It needs the `bench` extra.
"""

import os
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from pathlib import Path
from unittest import mock

import click
import jax
import numpy as np
import torch

import tinyiborm
from tinyiborm.envs.navigation import Navigation
from tinyiborm.envs.protocol import Rollout
from tinyiborm.lab.building import build
from tinyiborm.lab.inputs import load_inputs
from tinyiborm.lab.plans import Plan
from tinyiborm.lab.sweeps.tables import table
from tinyiborm.lab.vectors import update_vectors

sys.path.append(str(Path(__file__).parents[1] / "examples"))
import jax_port  # noqa: E402
from pytorch_port import Port, exported_batch  # noqa: E402


def products_of(update: Callable[[], object]) -> Callable[[], object]:
    """The matrix products that `update` makes, and nothing else."""
    with mock.patch("numpy.dot", wraps=np.dot) as dot:
        update()
    pairs = [call.args for call in dot.call_args_list]
    return lambda: [np.dot(left, right) for left, right in pairs]


def time_update(algo: str, agents: int, repeats: int) -> list[str]:
    plan = Plan.make(algo, agents=agents, episodes=200)
    method = build(plan, load_inputs(plan))
    list(method.train())
    vectors = update_vectors(method)
    port, tensors = Port(vectors), exported_batch(vectors)
    batch = {name: tensor.numpy() for name, tensor in tensors.items()}

    def update() -> object:
        return method.update(batch, method.config.learning_rate)

    compiled, arrays = jax_port.Port(vectors), jax_port.exported_batch(vectors)

    def jax_update() -> object:
        return jax.block_until_ready(compiled.update(arrays))

    jax_update()  # compiles
    rivals = update, lambda: port.update(tensors), jax_update, products_of(update)
    times = [[timeit.timeit(rival, number=20) / 20 for rival in rivals] for _ in range(repeats)]
    ours, *others = 1000 * np.median(times, axis=0)
    cells = ours, *others, ours / others[0], ours / others[1]
    return [algo, str(agents), *(f"{value:.2f}" for value in cells)]


def time_run(agents: int, episodes: int) -> list[str]:
    """The two runs take turns, round by round. Ours includes its log and its checkpoints."""
    plan = Plan.make("iborm", agents=agents, episodes=episodes)
    start = build(plan, load_inputs(plan))
    rounds = Port(update_vectors(start)).train(
        Navigation(agents), Rollout, np.random.default_rng(0)
    )
    theirs, updates = 0.0, [0, 0]

    def their_turn(method: object, _: object) -> None:
        nonlocal theirs
        began = time.perf_counter()
        updates[:] = method.optimizer.steps, next(rounds)
        theirs += time.perf_counter() - began

    with tempfile.TemporaryDirectory() as out:
        began = time.perf_counter()
        tinyiborm.train(out=out, agents=agents, episodes=episodes, watch=their_turn)
        ours = time.perf_counter() - began - theirs
    counts = " and ".join(f"{count:,}" for count in updates)
    return [str(agents), f"{ours:.1f}", f"{theirs:.1f}", f"{ours / theirs:.2f}", counts]


@click.command(help=__doc__)
@click.option("--episodes", default=10_000, help="In a whole run.")
@click.option("--repeats", default=15, help="Timings of 20 updates each, for a median.")
def main(episodes: int, repeats: int) -> None:
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])  # JAX has no switch for its threads
    torch.set_num_threads(1)
    rows = (time_update(a, n, repeats) for a in ("iborm", "smadron", "smadqn") for n in (3, 7))
    header = ["one update, ms", "N", "ours", "PyTorch", "JAX", "products", "÷ PyTorch", "÷ JAX"]
    print(table(header, rows))
    rows = (time_run(agents, episodes) for agents in (3, 7))
    print(table(["IBORM run, N", "ours, s", "PyTorch, s", "ratio", "updates"], rows))


if __name__ == "__main__":
    main()

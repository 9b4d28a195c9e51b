"""Foraging beside the lbforaging package, which has to be installed."""

import tempfile
import time
from pathlib import Path
from statistics import fmean

import click
import gymnasium
import numpy as np
from footprint import measure

import tinyiborm
from tinyiborm.experiments.runs import Run
from tinyiborm.sweeps.tables import table

STEPS, SAMPLE_STEPS = 1_000_000, 100_000


def package(env: str) -> gymnasium.Env:
    """Without Gymnasium's wrappers, which would only slow it down."""
    return gymnasium.make(f"lbforaging:F{env[1:]}-v3").unwrapped


def random_play_seconds(name: str) -> float:
    """For STEPS steps, scaled up from a sample. The actions are drawn beforehand."""
    env = package(name)
    env.reset(seed=0)
    plan = np.random.default_rng(0).integers(6, size=(SAMPLE_STEPS, env.n_agents)).tolist()
    began = time.perf_counter()
    for actions in plan:
        if env.step(actions)[2]:
            env.reset()
    return (time.perf_counter() - began) * STEPS / SAMPLE_STEPS


def team_return(run: Run, episodes: int) -> float:
    env, act, total = package(run.settings["env"]), tinyiborm.policy(run.folder), 0.0
    for seed in range(episodes):
        observations, over = env.reset(seed=seed)[0], False
        act.reset()
        while not over:
            observations, rewards, over, _, _ = env.step(act(observations))
            total += sum(rewards)
    return total / episodes


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.option("--env", default="foraging-8x8-2p-3f")
def speed(env: str) -> None:
    """Time whole `train` commands against the package's random play, on an idle Linux machine."""
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for algo in ("vdn", "iborm"):
            theirs = random_play_seconds(env)
            ours, peak = measure(f"train --algo {algo} --env {env} --out {scratch}/{algo}")
            rows.append([algo, f"{ours:.1f}", f"{theirs:.1f}", f"{ours / theirs:.2f}", round(peak)])
    print(table(["1M steps", "seconds", "random play, seconds", "ratio", "peak MB"], rows))


@main.command()
@click.argument("folders", nargs=-1, type=Path)
@click.option("--episodes", default=1000)
def score(folders: tuple[Path, ...], episodes: int) -> None:
    """Play runs greedily in the package itself. Those that differ only in seed share a row."""
    groups: dict[tuple[object, ...], list[float]] = {}
    for run in map(Run.open, folders):
        settings = {name: value for name, value in run.settings.items() if name != "seed"}
        label = run.algo, settings["env"], settings["view"], settings["steps"]
        groups.setdefault((*label, str(settings)), []).append(team_return(run, episodes))
    rows = (
        [*label, f"{fmean(seeds):.3f}", ", ".join(f"{value:.3f}" for value in seeds)]
        for (*label, _), seeds in groups.items()
    )
    print(table(["method", "task", "view", "steps", "team return", "each run"], rows))


if __name__ == "__main__":
    main()

"""What default settings score, for the manual: python benchmarks/defaults.py OUT [WORD...].

It takes about four core-hours, and needs the `bench` extra. With words, it takes only the runs
whose names hold one of them. It resumes if stopped, and writes OUT/defaults.csv.
"""

import json
import os
import re
import sys
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium

import tinyiborm
from tinyiborm.common.files import write_csv


class Row(NamedTuple):
    algo: str
    env: str
    seeds: int
    episodes: int  # of the test
    flags: dict[str, Any] = {}
    first_seed: int = 50  # Tuning never saw these seeds.


CONTROL_SUITE = (
    "cartpole-swingup walker-walk reacher-easy ball_in_cup-catch cheetah-run finger-spin"
)
TUNED_ON = [
    *(
        Row(algo, env, 5, 100, {}, first_seed)
        for algo, first_seed in (("dqn", 50), ("a2c", 60), ("a3c", 60))
        for env in ("CartPole-v1", "Acrobot-v1", "LunarLander-v3")
    ),
    Row("dqn", "MountainCar-v0", 5, 100),
    *(
        Row("ddpg", env, 3, 100)
        for env in ("Pendulum-v1", "MountainCarContinuous-v0", "LunarLanderContinuous-v3")
    ),
    *(Row("d4pg", f"shimmy:dm_control/{task}-v0", 3, 10) for task in CONTROL_SUITE.split()),
    Row("ppo", "LunarLander-v3", 10, 100),
    *(
        Row("ppo", env, 5, 100)
        for env in ("CartPole-v1", "Acrobot-v1", "MountainCar-v0", "CliffWalking-v1", "Pendulum-v1")
    ),
    Row("ppo", "Taxi-v4", 3, 1000),
    Row("ppo", "LunarLanderContinuous-v3", 3, 100),
    Row("ppo", "HalfCheetah-v5", 5, 20),
    *(Row("ppo", env, 3, 20) for env in ("Hopper-v5", "Walker2d-v5", "BipedalWalker-v3")),
    Row("ppo", "lbforaging:Foraging-2s-8x8-2p-2f-coop-v3", 3, 1000),
    Row("ppo", "mpe2.simple_speaker_listener_v4", 3, 300),
    Row("ppo", "mpe2.simple_spread_v4", 3, 300),
]
# No default was tried on these tasks before the defaults were final.
UNTRIED = [
    *(
        Row(algo, env, 3, episodes, flags)
        for algo in ("dqn", "a2c", "a3c", "ppo")
        for env, episodes, flags in [
            ("FrozenLake8x8-v1", 1000, {}),
            ("minatar.gym:BaseEnv", 100, {"env_arg": "game=breakout"}),
        ]
    ),
    *(
        Row(algo, env, 3, 20)
        for algo in ("ddpg", "d4pg", "ppo")
        for env in ("InvertedDoublePendulum-v5", "Reacher-v5")
    ),
]
RAW = {"view": "raw"}
BUILT_IN = [
    Row("ppo", "foraging-8x8-2p-3f", 5, 1000, RAW),
    Row("ppo", "foraging-2s-8x8-2p-2f-coop", 5, 1000, RAW),
    Row("ppo", "foraging-10x10-3p-3f", 5, 1000, RAW | {"steps": 2_000_000}),
    Row("ppo", "foraging-2s-10x10-3p-3f", 5, 1000, RAW | {"steps": 2_000_000}),
    Row("ppo", "navigation", 3, 2000, {}, 30),
    Row("vdn", "foraging-8x8-2p-3f", 3, 1000, RAW, 20),
    *(Row(algo, "navigation", 10, 2000, {}, 20) for algo in ("vdn", "qmix")),
    *(Row("iborm", "navigation", 1, 2000, {"agents": agents}, 20) for agents in (8, 9, 10)),
    *(Row("dqn", "navigation", 1, 2000, {"agents": agents}, 20) for agents in (3, 4)),
    *(Row(algo, "tictactoe", 1, 200, {}, 20) for algo in ("alphago", "alphazero")),
    Row("alphazero", "go5", 1, 50, {}, 20),
]
# Each of PPO's additions is left out, on a task where it was meant to help.
LEFT_OUT = [
    *(
        Row("ppo", env, 3, episodes, {"steps": steps} | flags)
        for env, steps, episodes, changes in [
            ("MountainCar-v0", 400_000, 100, [{"wait_for_signal": False}, {"sticky_noise": False}]),
            ("Taxi-v4", 300_000, 1000, [{"entropy_floor": 0}]),
            ("Pendulum-v1", 300_000, 100, [{"standardise_values": False}]),
        ]
        for flags in ({}, *changes)
    ),
    Row("ppo", "HalfCheetah-v5", 3, 20, {"bound_cost": 0}),
    *(
        Row("ppo", "navigation", 3, 2000, flags, 30)
        for flags in ({"init_scale": 1}, {"preserve_values": False}, {"adam_beta2": 0.999})
    ),
    Row("ppo", "foraging-8x8-2p-3f", 5, 1000, RAW | {"relu_floor": 0}),
    Row("ppo", "foraging-8x8-2p-3f", 5, 1000, RAW | {"critic_width": 1}),
]
OPPONENTS = {"tictactoe": "perfect", "go5": "mcts"}


def team_return_in_lbforaging(folder: Path, env: str, episodes: int) -> float:
    game, act = gymnasium.make(f"lbforaging:F{env[1:]}-v3").unwrapped, tinyiborm.policy(folder)
    total = 0.0
    for seed in range(episodes):
        observations, over = game.reset(seed=seed)[0], False
        act.reset()
        while not over:
            observations, rewards, over, _, _ = game.step(act(observations))
            total += sum(rewards)
    return total / episodes


def result(folder: Path, algo: str, env: str, episodes: int, **flags: Any) -> dict[str, Any]:
    began = sum(os.times()[:4])  # CPU time, with that of worker processes
    tinyiborm.train(algo, folder, resume=folder.exists(), env=env, **flags)
    seconds = round(sum(os.times()[:4]) - began, 1)
    scores = tinyiborm.evaluate(folder, episodes, opponent=OPPONENTS.get(env))
    measure = next(name for name in ("team_return", "losses", "success_rate") if name in scores)
    if flags.get("view") == "raw":
        scores[measure] = team_return_in_lbforaging(folder, env, episodes)
    return (
        {"algo": algo, "env": env}
        | flags
        | {
            "trained": scores["trained"]["done"],
            "episodes": episodes,
            "measure": measure,
            "score": scores[measure],
            "random": scores.get("baselines", {}).get("random", {}).get(measure),
            "cpu_seconds": seconds,
        }
    )


def name_of(row: Row, seed: int) -> str:
    flags = (f"{name}={value}" for name, value in row.flags.items())
    return re.sub(r"[^\w.=-]+", "_", " ".join([row.algo, row.env, *flags, f"seed{seed}"]))


def main(out: Path, words: list[str]) -> None:
    for row in TUNED_ON + UNTRIED + BUILT_IN + LEFT_OUT:
        for seed in range(row.first_seed, row.first_seed + row.seeds):
            name = name_of(row, seed)
            wanted = any(word in name for word in words or [""])
            if wanted and not (file := out / f"{name}.json").exists():
                found = result(out / name, row.algo, row.env, row.episodes, seed=seed, **row.flags)
                file.write_text(json.dumps(found))
                print(*found.values(), flush=True)
    rows = [json.loads(file.read_text()) for file in sorted(out.glob("*.json"))]
    write_csv(out / "defaults.csv", rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])

"""What default settings score, for docs/methods: python benchmarks/defaults.py OUT [WORD...].

It takes over two core-hours, and needs the `dev` extra, box2d and minatar. With words, it takes
only the runs whose names hold one of them. It resumes if stopped, and writes OUT/defaults.csv.
"""

import json
import re
import sys
import time
from pathlib import Path
from typing import Any

import gymnasium

import tinyiborm
from tinyiborm.common.files import write_csv

TUNED_ON = {  # each with its test's episodes
    "LunarLander-v3": 300,
    "Acrobot-v1": 300,
    "CartPole-v1": 300,
    "MountainCar-v0": 300,
    "Taxi-v4": 1000,
    "CliffWalking-v1": 300,
    "lbforaging:Foraging-2s-8x8-2p-2f-coop-v3": 1000,
    "mpe2.simple_speaker_listener_v4": 1000,
    "mpe2.simple_spread_v4": 1000,
}
# These were chosen once the defaults were frozen.
UNTRIED: list[tuple[str, int, dict[str, Any]]] = [
    ("FrozenLake8x8-v1", 1000, {}),
    ("mpe2.simple_line_v2", 1000, {}),
    ("minatar.gym:BaseEnv", 300, {"env_arg": "game=breakout"}),
    ("minatar.gym:BaseEnv", 30, {"env_arg": "game=freeway", "time_limit": 2501}),  # its own length
]
# The method, the task, the number of seeds, the test's episodes, and any other flags.
ROWS: list[tuple[str, str, int, int, dict[str, Any]]] = [
    ("ppo", "foraging-8x8-2p-3f", 5, 1000, {"view": "raw"}),
    ("ppo", "foraging-2s-8x8-2p-2f-coop", 5, 1000, {"view": "raw"}),
    ("ppo", "foraging-10x10-3p-3f", 5, 1000, {"view": "raw", "steps": 2_000_000}),
    ("ppo", "foraging-2s-10x10-3p-3f", 5, 1000, {"view": "raw", "steps": 2_000_000}),
    ("vdn", "foraging-8x8-2p-3f", 3, 1000, {"view": "raw"}),
    ("ppo", "navigation", 5, 2000, {}),
    *((algo, "navigation", 10, 2000, {}) for algo in ("vdn", "qmix")),
    *(("iborm", "navigation", 1, 2000, {"agents": agents}) for agents in (8, 9, 10)),
    *(("dqn", "navigation", 1, 2000, {"agents": agents}) for agents in (3, 4)),
    *(("ppo", env, 5, episodes, {}) for env, episodes in TUNED_ON.items()),
    *(("ppo", env, 3, episodes, flags) for env, episodes, flags in UNTRIED),
    *((algo, "CartPole-v1", 3, 100, {}) for algo in ("a2c", "a3c")),
    *((algo, "Pendulum-v1", 3, 100, {}) for algo in ("ddpg", "d4pg")),
    *((algo, "tictactoe", 1, 200, {}) for algo in ("alphago", "alphazero")),
    ("alphazero", "go5", 1, 50, {}),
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
    began = time.process_time()
    tinyiborm.train(algo, folder, resume=folder.exists(), env=env, **flags)
    seconds = round(time.process_time() - began, 1)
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


def main(out: Path, words: list[str]) -> None:
    for algo, env, seeds, episodes, flags in ROWS:
        # Tuning never saw these seeds.
        first = 20 if algo != "ppo" else 40 if env.startswith("foraging") else 30
        for seed in range(first, first + seeds):
            parts = algo, env, *flags.values(), f"seed{seed}"
            name = re.sub(r"[^\w.-]+", "_", " ".join(map(str, parts)))
            wanted = any(word in name for word in words or [""])
            if wanted and not (file := out / f"{name}.json").exists():
                found = result(out / name, algo, env, episodes, seed=seed, **flags)
                file.write_text(json.dumps(found))
                print(*found.values(), flush=True)
    rows = [json.loads(file.read_text()) for file in sorted(out.glob("*.json"))]
    write_csv(out / "defaults.csv", rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])

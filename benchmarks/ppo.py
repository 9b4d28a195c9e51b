"""The runs of docs/methods/ppo.md: python benchmarks/ppo.py OUT [WORD...], in about a core-hour.

It needs the `dev` extra and rware. With words, it takes only the rows whose names hold one of
them. Run it again to go on after an interruption. It writes OUT/ppo.csv.
"""

import json
import sys
from pathlib import Path
from typing import Any

import gymnasium

import tinyiborm
from tinyiborm.common.files import write_csv

STRANGERS = {"partners": "top+left+nearest", "test_partners": "bottom+right+farthest"}
UNTRIED = "Taxi-v4", "FrozenLake8x8-v1", "rware:rware-tiny-2ag-v2"
# The method, the task, the number of seeds, the test's episodes, and any other flags.
ROWS: list[tuple[str, str, int, int, dict[str, Any]]] = [
    ("ppo", "foraging-8x8-2p-3f", 5, 1000, {"view": "raw"}),
    ("ppo", "foraging-2s-8x8-2p-2f-coop", 5, 1000, {"view": "raw"}),
    ("ppo", "foraging-10x10-3p-3f", 5, 1000, {"view": "raw", "steps": 2_000_000}),
    ("ppo", "foraging-2s-10x10-3p-3f", 5, 1000, {"view": "raw", "steps": 2_000_000}),
    ("ppo", "foraging-7x7-2p-3f-coop", 5, 1000, STRANGERS),
    ("ppo", "navigation", 5, 1000, {}),
    ("ppo", "CartPole-v1", 3, 100, {}),
    ("ppo", "Acrobot-v1", 3, 100, {}),
    ("ppo", "lbforaging:Foraging-2s-8x8-2p-2f-coop-v3", 3, 300, {}),
    ("ppo", "mpe2.simple_speaker_listener_v4", 3, 300, {}),
    ("ppo", "mpe2.simple_spread_v4", 3, 300, {}),
    *((algo, env, 3, 50, {}) for env in UNTRIED for algo in ("ppo", "iborm")),
]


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
    tinyiborm.train(algo, folder, resume=folder.exists(), env=env, **flags)
    scores = tinyiborm.evaluate(folder, episodes)
    measure = "success_rate" if env == "navigation" else "team_return"
    if flags.get("view") == "raw":
        scores[measure] = team_return_in_lbforaging(folder, env, episodes)
    about = {"algo": algo, "env": env, "seed": flags["seed"], "steps": scores["trained"]["done"]}
    return about | {
        "measure": measure,
        "score": scores[measure],
        "random": scores["baselines"].get("random", {}).get(measure),
    }


def main(out: Path, words: list[str]) -> None:
    for seed in range(5):
        for algo, env, seeds, episodes, flags in ROWS:
            name = f"{algo}_{env.replace(':', '_')}_seed{seed}"
            wanted = seed < seeds and any(word in name for word in words or [""])
            if wanted and not (file := out / f"{name}.json").exists():
                found = result(out / name, algo, env, episodes, seed=seed, **flags)
                file.write_text(json.dumps(found))
                print(*found.values(), flush=True)
    rows = [json.loads(file.read_text()) for file in sorted(out.glob("*.json"))]
    write_csv(out / "ppo.csv", rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])

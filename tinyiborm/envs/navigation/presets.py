"""Settings under which learners do well on navigation. docs/presets.md gives the reasons."""

A2C = {"gamma": 0.6, "n_step": 2, "reward_scale": 0.3, "learning_rate": 0.005, "entropy": 0.0}
FAST = {
    "hidden1": 128,
    "hidden2": 64,
    "side_by_side": 20,
    "batch_size": 64,
    "replay_size": 1200,
    "learning_rate": 0.004,
    "gamma": 0.4,
    "reward_scale": 0.3,
    "target_rate": 0.1,
    "code_scale": 0.3,
    "epsilon": 0.002,  # or a small network may write off one target, and never try it again
}
FAST_FOR_THREE = {
    "hidden1": 64,
    "hidden2": 64,
    "side_by_side": 100,
    "batch_size": 128,
    "replay_size": 2000,
    "learning_rate": 0.015,
    "gamma": 0.25,
    "code_scale": 0.03,
    "epsilon": 0.01,
}
# A larger team is slower to find a convention. These changes hasten that.
FAST_FOR_SIX = FAST | {"replay_size": 1500, "gamma": 0.5, "code_scale": 0.5, "lambda1": 3.0}
FAST_FOR_SEVEN = FAST | {
    "side_by_side": 30,
    "replay_size": 2500,
    "learning_rate": 0.0035,
    "anneal": 0.5,
    "gamma": 0.6,
    "code_scale": 1.0,
    "lambda1": 1.0,
}
FAST_BY_TEAM = {
    3: FAST_FOR_THREE | {"update_every": 28},
    4: FAST | {"update_every": 12},
    5: FAST | {"update_every": 8},
    6: FAST_FOR_SIX | {"update_every": 6},
    7: FAST_FOR_SEVEN | {"update_every": 9},
}

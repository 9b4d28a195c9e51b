"""Where every default comes from. Read `changes` first, and then your task's function.

A setting takes its value from the last of these that names the setting:

1. its field in the method's config, such as `DqnConfig`, which serves any task;
2. the task's function below, which has an entry for each family of methods;
3. a user's own subclass of the config;
4. a flag, or a keyword in Python.

For example, `iborm` belongs to the families "learner", "dqn", "smadqn" and "preset". On navigation
its learning rate is 0.005, because the entry "dqn" of `navigation` says so.
"""

from collections.abc import Callable
from typing import Any

from tinyiborm.common import UserError

Changes = dict[str, Any]
ByFamily = dict[str, Changes]

# A method takes the entries of its own families in this order, so a later entry wins.
FAMILIES = ["learner", "dqn", "smadqn", "iborm-vib", "preset", "iborm-belief", "vdn"]
FAMILIES += ["ppo", "a2c", "ddpg", "planner", "alphago", "alphazero"]
# Memory limits for the replay, and for the steps of one PPO update. With large observations, the
# replay holds fewer transitions, and PPO updates more often.
REPLAY_BYTES, UPDATE_BYTES = 100_000_000, 100_000_000
# These families get normalised features on these built-in tasks. Others get the plain features.
NORMALISED_FOR = {"foraging": ("ppo",)}
# On built-in tasks, PPO takes few and large gradient steps. These would leave many plain ReLUs at 0
# for good, so the units get a floor of -1. Small initial weights are soon outweighed by what is
# learned. docs/methods/ppo.md says what these settings are worth.
QUICK_PPO: Changes = {"epochs": 4, "relu_floor": -1.0, "init_scale": 0.4, "critic_width": 0.5}


def changes(kind: Any, config: Any) -> list[Changes]:
    """What this task changes in this config's defaults, from the weakest entry to the strongest."""
    entries = BY_TASK[kind.name](kind, config) if kind.name in BY_TASK else {}
    if config.is_of("preset"):
        entries["preset"] = preset(config.preset, kind)
    return [entries[family] for family in FAMILIES if family in entries and config.is_of(family)]


def navigation(kind: Any, config: Any) -> ByFamily:
    team = min(kind.agents, 7)
    dqn = {
        "episodes": 10_000,
        "side_by_side": 10,
        "double": False,
        "epsilon": 0.0,
        "exploration": 0.0,
        "learning_rate": 0.005,
        "anneal": 1.0,
        "gamma": 0.6,
        "reward_scale": 1.0,
        "target_rate": 0.01,
        "batch_size": 32,
        "replay_size": 200 * team,  # 200 steps of the whole team
        "update_every": round(25 / team),  # about 25 new transitions for each update
        "hidden1": 300,
        "hidden2": 200,
    }
    # A team can get stuck in a convention that avoids conflicts but never reaches the targets.
    # Gradient steps that are large, relative to the rewards, shake it loose. VDN and PPO need that.
    vdn = {
        "learning_rate": 0.012,
        "reward_scale": 0.02,
        "anneal": 0.7,
        "gamma": 0.3,
        "target_rate": 0.1,
        "batch_size": 16,
        "replay_size": 200,
        "hidden1": 128,
        "hidden2": 128,
    }
    ppo: Changes = {
        "update_every": 512,
        "epochs": 2,
        "batch_size": 256,
        "learning_rate": 0.008,
        "entropy": 0.025,
        "gamma": 0.99,
        "gae_lambda": 0.0,
        "preserve_values": True,
        "adam_beta2": 0.99,
        "history": 1,
        "hidden1": 128,
        "hidden2": 128,
    }
    # With strangers, an agent has no convention to find. It has to read its teammates instead.
    if kind.strangers:
        ppo = {"reads": "belief", "code_size": 32, "learning_rate": 0.006, "history": 0}
        ppo |= {"gamma": 0.6, "gae_lambda": 0.8, "entropy_floor": 0.0}
    a2c = {
        "episodes": 10_000,
        "gamma": 0.6,
        "n_step": 2,
        "reward_scale": 0.3,
        "learning_rate": 0.005,
        "entropy": 0.0,
    }
    # A belief is only as good as its classifier, which needs a higher learning rate and more varied
    # data.
    belief = {
        "episodes": 20_000,
        "side_by_side": 32,
        "learning_rate": 0.01,
        "batch_size": 64,
        "replay_size": 20_000,
        "update_every": 16,
        "hidden1": 128,
        "hidden2": 64,
        "code_size": 32,
    }
    is_stable = config.values().get("preset") == "stable"
    return {
        "dqn": dqn,
        "smadqn": {"hindsight": True, "lambda1": 10},
        "iborm-vib": {"lambda1": 0.3, "hidden1": 128, "hidden2": 64},
        "iborm-belief": belief if is_stable and kind.strangers else {},
        "vdn": vdn if is_stable else {},
        "ppo": QUICK_PPO | ppo,
        "a2c": a2c,
    }


def foraging(kind: Any, config: Any) -> ByFamily:
    dqn: Changes = {
        "steps": 1_000_000,
        "side_by_side": kind.side_by_side,
        "team_reward": True,
        "exploration": 0.1,
        "learning_rate": 0.003,
        "anneal": 1.0,
        "gamma": 0.9,
        "reward_scale": 10.0,
        "target_rate": 0.1,
        "batch_size": 256,
        "replay_size": 50_000,
        "update_every": 128,
        "warmup": 2000,
        "hidden1": 64,
        "hidden2": 64,
    }
    # In the raw view, the network has to compute relative positions itself, so it must be larger.
    if kind.view == "raw":
        dqn |= {"hidden1": 128, "hidden2": 128, "learning_rate": 0.0015, "reward_scale": 100.0}
        dqn |= {"replay_size": 400_000, "update_every": 24}
    dqn["replay_size"] = _replay_size(kind, config, dqn["replay_size"])
    # One VDN transition holds a step of every player. Dividing gives VDN as much data as DQN.
    vdn = {name: dqn[name] // kind.rules.players for name in ("batch_size", "replay_size")}
    # Foraging is cheap to simulate, so PPO plays many episodes at once, and uses each step once.
    ppo: Changes = {"team_reward": True, "gamma": _discount(kind), "gae_lambda": 0.8}
    ppo |= {"epochs": 1, "side_by_side": 1024, "entropy_floor": 0.0}
    ppo["update_every"] = _update_every(kind, config, 6144)
    # A player needs memory for what is out of sight, and for what a partner has done so far.
    if kind.rules.sight or config.values().get("partners"):
        ppo |= {"learning_rate": 0.006, "entropy": 0.035}
    else:
        ppo |= {"learning_rate": 0.007, "entropy": 0.04, "history": 1, "batch_size": 768}
    a2c = {
        "steps": 1_000_000,
        "team_reward": True,
        "gamma": 0.9,
        "n_step": 5,
        "reward_scale": 10.0,
        "learning_rate": 0.01,
        "side_by_side": 128,
    }
    return {
        "dqn": dqn,
        "smadqn": {"lambda1": 10},
        "iborm-vib": {"lambda1": 0.3},
        "vdn": vdn | ({} if kind.view == "raw" else {"learning_rate": 0.01}),
        "ppo": QUICK_PPO | ppo,
        "a2c": a2c,
    }


def levers(kind: Any, config: Any) -> ByFamily:
    """A pull doesn't affect later rounds, so the discounts are low."""
    ppo = {
        "reads": "belief",
        "steps": 300_000,
        "update_every": 2560,
        "epochs": 1,
        "learning_rate": 0.01,
        "gamma": 0.0,
        "history": 0,
        "entropy_floor": 0.0,
    }
    return {
        "dqn": {"steps": 50_000, "gamma": 0.5},
        "iborm-belief": {"learning_rate": 0.01},
        "ppo": QUICK_PPO | ppo,
        "a2c": {"gamma": 0.0},
    }


def board_games(kind: Any, config: Any) -> ByFamily:
    if kind.env == "tictactoe":
        return {"alphago": {"simulations": 400}}
    return {
        "planner": {"simulations": 32, "hidden1": 256},
        "alphago": {"expert_games": 60, "train_simulations": 64},
        "alphazero": {"games": 1440},
    }


def outside(kind: Any, config: Any) -> ByFamily:
    """For Gymnasium, PettingZoo and a user's own `Task`. One set of values serves them all."""
    entries: ByFamily = {"learner": {"team_reward": kind.interests == "shared"}}
    if config.is_of("dqn"):
        entries["dqn"] = {
            "steps": 200_000,
            "gamma": 0.99,
            "n_step": 1 if config.values().get("hindsight") else 3,
            "side_by_side": 8,
            "exploration": 0.2,
            "repeat_actions": True,
            "learning_rate": 0.001,
            "hidden2": 128,
            "reward_scale": 10.0,
            "target_rate": 0.01,
            "update_every": 4,
            "replay_size": _replay_size(kind, config, 200_000),
        }
    entries["a2c"] = {
        "steps": 1_000_000,
        "side_by_side": 16,
        "n_step": 64,
        "gamma": 0.995,
        "learning_rate": 0.005,
        "entropy": 0.003,
        "reward_scale": 10.0,
        "standardise": True,
        "wait_for_signal": True,
    }
    if config.is_of("ddpg"):
        entries["ddpg"] = {"replay_size": _replay_size(kind, config, config.replay_size)}
    if config.is_of("ppo"):
        entries["ppo"] = {
            "gamma": min(_discount(kind), 0.995),
            "update_every": _update_every(kind, config, config.update_every),
            # An environment's behaviour only repeats the agent's own observations.
            "reads": "raw" if kind.chooses_behaviour else "nothing",
        }
        # A single agent has no teammates to keep track of, and no convention to search for.
        if kind.sample.own.shape[1] == 1:
            entries["ppo"] |= {"history": 0, "entropy": 0.003}
        # A Gaussian's entropy has no maximum, so a bonus would widen the Gaussian forever.
        if kind.continuous:
            entries["ppo"]["entropy"] = 0.0
    return entries


BY_TASK: dict[str, Callable[[Any, Any], ByFamily]] = {
    "navigation": navigation,
    "foraging": foraging,
    "levers": levers,
    "board games": board_games,
    "outside": outside,
}


def _discount(kind: Any) -> float:
    """The discount γ at which a reward at the time limit is weighted by about e⁻³."""
    return round(1 - 3 / max(kind.horizon, 50), 6)


def _replay_size(kind: Any, config: Any, wanted: int) -> int:
    """The `wanted` number of transitions, or as many as fit in REPLAY_BYTES."""
    own, behaviour = kind.sample
    row_bytes = 2 * 4 * (own[0, 0].size + behaviour[0, 0].size)
    return min(wanted, REPLAY_BYTES // (row_bytes * max(1, config.values().get("history", 0))))


def _update_every(kind: Any, config: Any, wanted: int) -> int:
    """The `wanted` number of steps between PPO's updates, or as many as fit in UPDATE_BYTES."""
    (own, behaviour), settings = kind.sample, config.values()
    numbers = own.size * max(1, settings.get("history", 0)) + behaviour.size
    if settings.get("reads") != "nothing" or kind.chooses_behaviour:
        numbers += behaviour.size  # PPO also keeps a running mean of what it has read.
    if settings.get("central_critic"):
        numbers += own.shape[1] * (numbers - behaviour.size)
    return max(1, min(wanted, UPDATE_BYTES // (2 * 4 * numbers)))


def preset(name: str, kind: Any) -> Changes:
    """The changes that the Q-learners' --preset makes. "stable" keeps the task's own defaults."""
    if name != "fast":
        return PAPER if name == "paper" else {}
    if kind.name != "navigation":
        raise UserError(f"--preset fast is for navigation; {kind.env} has its own defaults")
    column = min(max(kind.agents, 3), 7) - 3
    return {name: row[column] for name, row in FAST.items() if row[column] is not None}


PAPER: Changes = {
    "side_by_side": 1,
    "learning_rate": 0.01,
    "anneal": 0.0,
    "gamma": 1.0,
    "target_rate": 0.001,
    "batch_size": 32,
    "replay_size": 1500,
    "update_every": 5,
    "hidden1": 300,
    "hidden2": 200,
    "code_activation": "relu",
}
# None leaves a default unchanged. ε is above 0, because without exploration a small network may
# give up on one target for good.
# fmt: off
FAST: dict[str, tuple[float | None, ...]] = {
    # agents:         3      4      5      6      7 or more
    "side_by_side":  (100,   20,    20,    20,    30),
    "epsilon":       (0.01,  0.002, 0.002, 0.002, 0.002),
    "learning_rate": (0.015, 0.004, 0.004, 0.004, 0.0035),
    "anneal":        (None,  None,  None,  None,  0.5),
    "gamma":         (0.25,  0.4,   0.4,   0.5,   0.6),
    "reward_scale":  (None,  0.3,   0.3,   0.3,   0.3),
    "target_rate":   (None,  0.1,   0.1,   0.1,   0.1),
    "batch_size":    (128,   64,    64,    64,    64),
    "replay_size":   (2000,  1200,  1200,  1500,  2500),
    "update_every":  (28,    12,    8,     6,     9),
    "hidden1":       (64,    128,   128,   128,   128),
    "hidden2":       (64,    64,    64,    64,    64),
    "code_scale":    (0.03,  0.3,   0.3,   0.5,   1.0),
    "lambda1":       (None,  None,  None,  3.0,   1.0),
}
# fmt: on

"""All that is known of old formats. It reads runs and sweeps of formats 1 to 4 as today's.

Their files are left as they are. Only `Run` and `SweepFolder` call it, as they open a folder.
"""

import re
from typing import Any

import numpy as np

from tinyiborm.common import Arrays
from tinyiborm.engine.optim import Adam
from tinyiborm.engine.state import snapshot
from tinyiborm.methods import METHODS
from tinyiborm.methods.actor_critic.d4pg import D4pg
from tinyiborm.methods.actor_critic.ppo import Ppo
from tinyiborm.methods.dqn import TD_WEIGHT, Dqn
from tinyiborm.methods.smadqn import Smadqn

SMADQN_ONLY = ("hindsight", "lambda1")  # Up to format 2, every Q-learner had these settings.
Q_LEARNING_IN_FORMAT_1 = {
    "steps": None,
    "double": False,
    "epsilon": 0.0,
    "exploration": 0.0,
    "reward_scale": 1.0,
    "hindsight": True,
}
# What each family of methods did before format 5 made a setting of it.
BEFORE_FORMAT_5: dict[str, dict[str, Any]] = {
    "ddpg": {
        "n_step": 1,
        "side_by_side": 1,
        "noise_memory": 0,
        "actor_every": 1,
        "tanh_cost": 1e-3,
    },
    "ppo": {"relu_floor": -1.0, "init_scale": 0.4, "critic_width": 0.5},
}
# How Gymnasium and PettingZoo environments were read before format 5. See `OutsideKind`.
TASK_RULES_BEFORE_FORMAT_5 = {
    "tuples_are_teams": True,
    "calls_action_masks": False,
    "checks_wrappers": False,
    "remembers_waits": True,
}


def converted(record: dict[str, Any]) -> dict[str, Any]:
    """The fields of a `Run` that depend on the format of its config.json."""
    format_, algo, settings = record["format"], record["algo"], dict(record["settings"])
    if format_ >= 5:
        return {"settings": settings}
    guessed = []
    if format_ == 1:
        settings = _from_format_1(algo, record["own_task"], settings)
    if algo in ("dqn", "vdn", "qmix"):
        settings = {name: value for name, value in settings.items() if name not in SMADQN_ONLY}
    if format_ == 3 and "gae_lambda" in settings and "central_critic" in settings:
        settings = {"entropy_floor": 0.0} | settings  # It is PPO, or a subclass of it.
        if settings.get("interests") == "auto":  # PPO took the agents for a team by itself.
            guessed.append("team_reward")
    if algo in METHODS:
        settings = settings_for(METHODS[algo].config_type, settings, format_)
    return {"settings": settings, "guessed": guessed, "task_rules": TASK_RULES_BEFORE_FORMAT_5}


def settings_for(config_type: Any, settings: dict[str, Any], format_: int) -> dict[str, Any]:
    """Adds the settings that a run was too early to record, and drops those that are retired."""
    ran_with = {name: spec.default for name, spec in config_type.settings().items()}
    for family in config_type.families if format_ < 5 else ():
        earlier = BEFORE_FORMAT_5.get(family, {})
        ran_with |= {name: value for name, value in earlier.items() if name in ran_with}
    retired = set(SMADQN_ONLY) - ran_with.keys() if format_ < 3 else set()
    kept = {name: value for name, value in settings.items() if name not in retired}
    return kept | {name: value for name, value in ran_with.items() if name not in kept}


def current_partners(about: dict[str, Any], settings: dict[str, Any]) -> dict[str, Any]:
    """The notes in partners.npz. Up to format 4, a user's partner had no version."""
    if isinstance(about.get("met"), dict):
        return about
    entries = about.get("partners", [])
    for pool in ("partners", "test_partners"):  # Format 3 listed them by the text of their pool.
        for number, (text, name, record) in enumerate(about.get("guests", ())):
            if text == settings.get(pool):
                entry = {"pool": pool, "name": name, "weights": number}
                entries.append(entry | ({"run": record} if record else {}))
    # Format 4 knew such a partner by a digest of its bytecode, so only its name is of use.
    names = [entry["name"] for entry in entries if entry.get("code") in about["met"]]
    names = [re.sub(r"-[0-9a-f]{6}\(\)$", "()", name) for name in names]
    return {"partners": entries, "met": dict.fromkeys([*about["met"], *names], "")}


def _from_format_1(algo: str, own_task: bool, old: dict[str, Any]) -> dict[str, Any]:
    """Format 1 listed options that the run's task didn't have, and both lengths for A2C."""
    settings = (Q_LEARNING_IN_FORMAT_1 if "preset" in old else {}) | old
    navigates = old.get("env", "navigation") == "navigation"
    if "steps" in old and "episodes" in old:
        settings["steps" if navigates else "episodes"] = None
    if algo == "iborm-set":  # It had a cost for d², and each agent took its own best target.
        settings |= {"shaping_power": 2, "keep_bonus": 0, "sharpness": 1, "rounding": False}
    if own_task or not navigates:
        for name in ("agents", "strangers", "distractors"):
            settings.pop(name, None)
    if own_task:
        settings.pop("env", None)
        settings["time_limit"] = 10**9
    elif not navigates and "steps" in old:  # It is a Gymnasium task, whose masks were ignored.
        settings["masks"] = False
    return settings


def current_arrays(old: Arrays) -> Arrays:
    """Format 1 kept m / (1 - β1) and v / (1 - β2), and its critics climbed where ours descend."""
    arrays = {}
    for name, array in old.items():
        if adam := re.fullmatch(r"(.*optimizer.*)/(first|second)/([^/]+)", name):
            owner, moment, network = adam.groups()
            sign = -1 if owner.startswith("bottleneck/critics/") else 1
            letter, factor = (
                ("m", sign * (1 - Adam.beta1)) if moment == "first" else ("v", 1 - Adam.beta2)
            )
            name, array = f"{owner}/{letter}/{network}", factor * array
        arrays[name.replace("bottleneck/critics/", "estimators/")] = array
    return arrays if "task/compresses" in arrays else _with_fixed_statistics(arrays)


def _with_fixed_statistics(arrays: Arrays) -> Arrays:
    """Up to format 4, random play gave each feature a mean and a deviation for good."""
    for name in ("own", "behaviour"):
        arrays.pop(f"task/{name}_resting", None)
        if f"task/{name}" in arrays:
            mean, std = map(np.atleast_2d, arrays.pop(f"task/{name}").astype(float))
            arrays[f"task/statistics/{name}"] = np.array([mean, std, *np.zeros((5, *mean.shape))])
    if "task/reward" in arrays:  # Rewards were divided by the largest: a return with γ = 0.
        largest = float(arrays.pop("task/largest_reward", 1))
        arrays |= snapshot({"reward_unit": arrays.pop("task/reward"), "compresses": True}, "task")
        arrays |= snapshot({"return_range": np.array([0, largest]), "gamma": 0.0}, "task")
    return arrays


def arrays_for(method: Any, arrays: Arrays, recorded: dict[str, Any]) -> Arrays:
    """The changes to a checkpoint that depend on its method, which may be a user's subclass."""
    arrays = _for_plain_q_learning(arrays, method, recorded)
    return _for_d4pg(_for_ppo(arrays, method), method)


def _for_d4pg(arrays: Arrays, method: Any) -> Arrays:
    """Up to format 4, its atoms spanned every return that the rewards so far allowed."""
    if "reward_range" not in arrays or not isinstance(method, D4pg):
        return arrays
    gamma, scale = method.config.gamma, method.config.reward_scale
    returns = arrays["reward_range"] / scale / max(1 - gamma, 0.001)
    return arrays | snapshot({"return_range": returns, "gamma": gamma}, "task")


def _for_plain_q_learning(arrays: Arrays, method: Any, recorded: dict[str, Any]) -> Arrays:
    """Up to format 2, `Dqn` kept behaviour in its replay, and weighed its loss by λ1."""
    if "format" in arrays or not isinstance(method, Dqn) or isinstance(method, Smadqn):
        return arrays
    ratio = TD_WEIGHT / (recorded.get("lambda1") or TD_WEIGHT)
    factors = {"optimizer/m": ratio, "optimizer/v": ratio**2, "optimizer/mean_square": ratio**2}
    return {
        name: factors[folder] * array if (folder := name.rpartition("/")[0]) in factors else array
        for name, array in arrays.items()
        if not re.fullmatch("replay/columns/(.*behaviour|teammate_actions)", name)
    }


def _for_ppo(arrays: Arrays, method: Any) -> Arrays:
    """Its additions kept their state under other names. What format 3 lacked starts anew."""
    if not isinstance(method, Ppo) or "returns/centre" not in arrays:
        return arrays
    arrays = (
        snapshot({"advantage_spread": 0.0, "entropy_boost": 1.0, "met_no_difference": False})
        | arrays
    )
    names = {
        "returns/centre": "value_scale/mean",
        "returns/variance": "value_scale/variance",
        "returns/rounds": "value_scale/updates",
        "advantage_spread": "advantage_scale/std",
        "met_no_difference": "advantage_scale/is_waiting",
        "entropy_boost": "entropy_floor/boost",
    }
    return {names.get(name, name): array for name, array in arrays.items()}


def swept_names(run: Any) -> list[str]:
    """Up to format 3, only the folder's name said which settings a sweep's command had given."""
    return [name for name in run.settings if f"_{name}=" in run.folder.name]


def is_named_for(run: Any, job: Any) -> bool:
    """Those names held every given setting, unless that was too long or could be mistaken."""
    seed = run.settings.get("seed", 0)
    whole = job.words(job.settings | {"seed": seed})
    brief = f"{whole[:50].partition('_seed=')[0]}_{job.digest[:10]}_seed={seed}"
    return run.format <= 3 and run.folder.name in (whole, brief)


def is_retired(run: Any) -> bool:
    """Whether it was swept over a setting that its method has since lost, as dqn has hindsight."""
    swept = re.findall("_(hindsight|lambda1)=", run.folder.name)
    return run.format <= 3 and any(name not in run.settings for name in swept)


def kept_default_task(run: Any) -> bool:
    """A sweep of format 1 let each method keep its own default task."""
    return run.format == 1

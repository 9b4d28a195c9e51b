"""Converts runs and sweeps of formats 1 to 4 to today's format, as they are opened.

The files on disk stay as they are. No other module knows the old formats, and only `Run` and the
code in sweeps/folder.py call this one.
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
# Format 5 added these settings. The values reproduce what each family of methods did before.
BEFORE_FORMAT_5: dict[str, dict[str, Any]] = {
    "ddpg": {
        "n_step": 1,
        "side_by_side": 1,
        "noise_memory": 0,
        "actor_every": 1,
        "tanh_cost": 1e-3,
    },
    "ppo": {
        "relu_floor": -1.0,
        "init_scale": 0.4,
        "preserve_values": True,
        "adam_beta2": 0.99,
        "critic_width": 0.5,
    },
}
# How Gymnasium and PettingZoo environments were read before format 5. See `OutsideKind`.
TASK_RULES_BEFORE_FORMAT_5 = {
    "tuples_are_teams": True,
    "calls_action_masks": False,
    "checks_wrappers": False,
    "remembers_waits": True,
}
# A study's run names its method as module:Class. These methods have moved since format 4.
MOVED_METHODS = {
    "tinyiborm.studies.bottleneck:Decayed": "tinyiborm.lab.retired:Decayed",
    "tinyiborm.studies.foraging:MoveOnly": "tinyiborm.lab.studies.foraging:MoveOnly",
    "tinyiborm.studies.foraging:AllButMove": "tinyiborm.lab.studies.foraging:AllButMove",
} | {
    f"tinyiborm.studies.reading:{name}": f"tinyiborm.lab.retired:{name}"
    for name in ("Variational", "Shielded", "ShieldedVariational", "ExposedBelief")
}


def converted(record: dict[str, Any]) -> dict[str, Any]:
    """The fields of a `Run` that depend on the format of its config.json."""
    format_, algo, settings = record["format"], str(record["algo"]), dict(record["settings"])
    if format_ >= 5:
        return {"algo": algo, "settings": settings}
    guessed = []
    if format_ == 1:
        settings = _from_format_1(algo, record["own_task"], settings)
    if algo in ("dqn", "vdn", "qmix"):
        settings = {name: value for name, value in settings.items() if name not in SMADQN_ONLY}
    if format_ == 3 and "gae_lambda" in settings and "central_critic" in settings:
        settings = {"entropy_floor": 0.0} | settings  # The method is PPO, or a subclass of PPO.
        if settings.get("interests") == "auto":  # PPO guessed whether the agents were a team.
            guessed.append("team_reward")
    if algo in METHODS:
        settings = settings_for(METHODS[algo].config_type, settings, format_)
    return {
        "algo": MOVED_METHODS.get(algo, algo),
        "settings": settings,
        "guessed": guessed,
        "task_rules": TASK_RULES_BEFORE_FORMAT_5,
    }


def settings_for(config_type: Any, settings: dict[str, Any], format_: int) -> dict[str, Any]:
    """Add the settings that didn't exist when the run was made, and drop the retired settings."""
    ran_with = {name: spec.default for name, spec in config_type.settings().items()}
    for family in config_type.families if format_ < 5 else ():
        earlier = BEFORE_FORMAT_5.get(family, {})
        ran_with |= {name: value for name, value in earlier.items() if name in ran_with}
    retired = set(SMADQN_ONLY) - ran_with.keys() if format_ < 3 else set()
    kept = {name: value for name, value in settings.items() if name not in retired}
    return kept | {name: value for name, value in ran_with.items() if name not in kept}


def current_partners(about: dict[str, Any], settings: dict[str, Any]) -> dict[str, Any]:
    """Convert the notes in partners.npz. Up to format 4, a user's partner had no version."""
    if isinstance(about.get("met"), dict):
        return about
    entries = about.get("partners", [])
    for pool in ("partners", "test_partners"):  # Format 3 recorded each pool by its setting's text.
        for number, (text, name, record) in enumerate(about.get("guests", ())):
            if text == settings.get(pool):
                entry = {"pool": pool, "name": name, "weights": number}
                entries.append(entry | ({"run": record} if record else {}))
    # Format 4 identified a user's partner by a hash of its bytecode, which is no longer computed.
    # So such a partner is now recognised by its name.
    names = [entry["name"] for entry in entries if entry.get("code") in about["met"]]
    names = [re.sub(r"-[0-9a-f]{6}\(\)$", "()", name) for name in names]
    return {"partners": entries, "met": dict.fromkeys([*about["met"], *names], "")}


def _from_format_1(algo: str, own_task: bool, old: dict[str, Any]) -> dict[str, Any]:
    """Convert the settings of format 1.

    That format listed options that the run's task didn't have. For A2C, it listed both a number of
    steps and a number of episodes.
    """
    settings = (Q_LEARNING_IN_FORMAT_1 if "preset" in old else {}) | old
    navigates = old.get("env", "navigation") == "navigation"
    if "steps" in old and "episodes" in old:
        settings["steps" if navigates else "episodes"] = None
    # IBORM-Set then had a cost for the squared distance, and each agent took its own best target.
    if algo == "iborm-set":
        settings |= {"shaping_power": 2, "keep_bonus": 0, "sharpness": 1, "rounding": False}
    if own_task or not navigates:
        for name in ("agents", "strangers", "distractors"):
            settings.pop(name, None)
    if own_task:
        settings.pop("env", None)
        settings["time_limit"] = 10**9
    elif not navigates and "steps" in old:  # On a Gymnasium task, format 1 ignored action masks.
        settings["masks"] = False
    return settings


def current_arrays(old: Arrays) -> Arrays:
    """Convert the arrays of a checkpoint.

    Format 1 stored Adam's moments as m / (1 - β1) and v / (1 - β2). Its MINE critics used gradient
    ascent, and today's use descent, so their first moments change sign.
    """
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
    """Convert the observation statistics of formats 1 to 4.

    Those formats measured each feature's mean and standard deviation once, in random play, and
    never updated them.
    """
    for name in ("own", "behaviour"):
        arrays.pop(f"task/{name}_resting", None)
        if f"task/{name}" in arrays:
            mean, std = map(np.atleast_2d, arrays.pop(f"task/{name}").astype(float))
            arrays[f"task/statistics/{name}"] = np.array([mean, std, *np.zeros((5, *mean.shape))])
    # Rewards were divided by the largest reward, which is the largest return for γ = 0.
    if "task/reward" in arrays:
        largest = float(arrays.pop("task/largest_reward", 1))
        arrays |= snapshot({"reward_unit": arrays.pop("task/reward"), "compresses": True}, "task")
        arrays |= snapshot({"return_range": np.array([0, largest]), "gamma": 0.0}, "task")
    return arrays


def arrays_for(method: Any, arrays: Arrays, recorded: dict[str, Any]) -> Arrays:
    """Convert the arrays that depend on the method, which may be a user's subclass."""
    arrays = _for_plain_q_learning(arrays, method, recorded)
    return _for_d4pg(_for_ppo(arrays, method), method)


def _for_d4pg(arrays: Arrays, method: Any) -> Arrays:
    """Up to format 4, D4PG's atoms spanned every return that the rewards seen so far allowed."""
    if "reward_range" not in arrays or not isinstance(method, D4pg):
        return arrays
    gamma, scale = method.config.gamma, method.config.reward_scale
    returns = arrays["reward_range"] / scale / max(1 - gamma, 0.001)
    return arrays | snapshot({"return_range": returns, "gamma": gamma}, "task")


def _for_plain_q_learning(arrays: Arrays, method: Any, recorded: dict[str, Any]) -> Arrays:
    """Up to format 2, `Dqn` stored behaviour in its replay, and multiplied its loss by λ1."""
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
    """Rename the state of PPO's additions. State that format 3 lacked gets its starting value."""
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
    """The settings that a sweep's command gave. Up to format 3, only the folder's name has them."""
    return [name for name in run.settings if f"_{name}=" in run.folder.name]


def is_named_for(run: Any, job: Any) -> bool:
    """Whether the run's folder has the name that formats 1 to 3 would have given to this job.

    Such a name held every given setting. If it was too long or ambiguous, it was cut, and a hash
    was added.
    """
    seed = run.settings.get("seed", 0)
    whole = job.words(job.settings | {"seed": seed})
    brief = f"{whole[:50].partition('_seed=')[0]}_{job.digest[:10]}_seed={seed}"
    return run.format <= 3 and run.folder.name in (whole, brief)


def is_retired(run: Any) -> bool:
    """Whether the run was swept over a setting that its method no longer has.

    For example, dqn once had `hindsight`.
    """
    swept = re.findall("_(hindsight|lambda1)=", run.folder.name)
    return run.format <= 3 and any(name not in run.settings for name in swept)


def kept_default_task(run: Any) -> bool:
    """Whether the run is from a sweep of format 1, where each method had its own default task."""
    return run.format == 1

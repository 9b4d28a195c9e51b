"""One whole update as test vectors, and the comparison of a port's answers with them."""

from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np

from tinyiborm.common import Array, Arrays, UserError
from tinyiborm.common.settings import checked
from tinyiborm.engine.autodiff import differentiate
from tinyiborm.engine.mine import Mine, negatives_order
from tinyiborm.engine.mlp import MLP
from tinyiborm.engine.ops import one_hot
from tinyiborm.engine.optim import Adam
from tinyiborm.envs.accumulation import accumulate_rewards
from tinyiborm.envs.protocol import Rollout, at_once, by_learner, stack
from tinyiborm.lab.runs import refuse_run_file
from tinyiborm.lab.trained import Trained
from tinyiborm.lab.vector_files import read_vectors, write_vectors
from tinyiborm.methods import METHODS
from tinyiborm.methods.base import Method
from tinyiborm.methods.dqn import TD_WEIGHT, Dqn
from tinyiborm.methods.iborm import Iborm, Smadron
from tinyiborm.methods.iborm_belief import IbormBelief
from tinyiborm.methods.iborm_vib import IbormVib
from tinyiborm.methods.smadqn import Smadqn
from tinyiborm.methods.vdn import Vdn

RESULTS = ("value/", "grad/", "after/")  # A port computes these arrays. All others are its inputs.

# The exported update uses these step counts for Adam, in place of the run's own. Adam's bias
# correction fades as the count grows, so with a large count, a port that omits the correction would
# pass. The two counts differ, so that a port which confuses them fails too.
ADAM_STEPS, CRITIC_ADAM_STEPS = 10, 20


def _layers(prefix: str, network: MLP, params: Array) -> Arrays:
    return {
        f"{prefix}/{kind}{number}": array.copy()
        for number, layer in enumerate(network.layers(params), 1)
        for kind, array in zip("wb", layer, strict=True)
    }


def _state(name: str, network: MLP, params: Arrays, adam: Adam, key: str) -> Arrays:
    """A network's weights, and Adam's state."""
    return (
        _layers(f"before/{name}", network, params[key])
        | _layers(f"adam_m/{name}", network, adam.m[key])
        | _layers(f"adam_v/{name}", network, adam.v[key])
        | {f"adam_steps/{name}": np.array(adam.steps)}
    )


def _set_count(adam: Adam, steps: int) -> None:
    """Set Adam's step count, and rescale its moments so that the next step keeps its size."""
    for averages, beta in ((adam.m, adam.beta1), (adam.v, adam.beta2)):
        for average in averages.values():
            average *= (1 - beta**steps) / (1 - beta**adam.steps)
    adam.steps = steps


def _columns(method: Dqn, joint: Arrays, shown: tuple[str, ...]) -> Arrays:
    more = {} if isinstance(method, Smadqn) else {k: by_learner(joint)[k] for k in shown}
    columns = method.experience(joint) | more
    return {name: columns[name] for name in columns if name not in method.task.replay_columns}


def _fresh_batch(method: Dqn, rng: np.random.Generator) -> Arrays:
    """A batch from new episodes.

    The batch includes a terminal transition, so that a port which bootstraps from one fails.
    """
    size = method.config.batch_size
    shown = ("next_behaviour", "teammate_actions")  # A port expects these columns even for dqn.
    config, parts = method.config, list[Arrays]()
    while sum(len(part["action"]) for part in parts) < size:
        method.task.reset(rng, episodes := at_once(method.task, size))
        rollout = Rollout(method.task, episodes, budget=200 * size)
        steps = rollout.joint_transitions(method.act, config.team_reward)
        parts += (
            _columns(method, j, shown)
            for j in accumulate_rewards(steps, config.gamma, config.team_reward)
        )
    rows = stack(parts)
    rows["reward"] /= method.task.largest_return
    chosen = rng.choice(len(rows["action"]), size, replace=False)
    chosen[0] = rows["continues"].argmin()
    return {name: column[chosen] for name, column in rows.items()}


def _settings(method: Dqn) -> dict[str, Any]:
    names = {method_type: name for name, method_type in METHODS.items()}
    # A port treats dqn as a method with an empty latent code, and smadron as one with no MINE
    # terms.
    absent = {"hindsight": True, "lambda1": TD_WEIGHT, "lambda2": 0.0, "lambda3": 0.0}
    settings = absent | method.config.values()
    return {name: value for name, value in settings.items() if value is not None} | {
        "algo": names.get(type(method), type(method).__name__),
        "actions": method.task.actions,
        "masked": method.task.masked,
    }


def update_vectors(method: Method) -> Arrays:
    """All the inputs of one update, and then all its results, in the order they are computed."""
    if not isinstance(method, Dqn) or isinstance(method, Vdn):
        raise UserError("export takes a run of iborm, a variant of it, smadron, smadqn or dqn")
    if not isinstance(method.optimizer, Adam):
        raise UserError("export takes a run that was trained with Adam, not RMSProp")
    rng, shared_task = np.random.default_rng(0), {id(method.task): method.task}
    method = deepcopy(method, dict(shared_task))
    # Adam's first steps depend on the signs of tiny gradients, which rounding errors can flip. So a
    # few updates with a learning rate of 0 fill its moments first.
    while method.optimizer.steps < ADAM_STEPS:
        method.update(_fresh_batch(method, rng), learning_rate=0.0)
    adam: Any = method.optimizer
    _set_count(adam, ADAM_STEPS)
    batch = _fresh_batch(method, rng)
    networks, critics = {"decision": method.decision}, {}
    if isinstance(method, Smadron):
        networks |= {"encoder": method.reader.encoder, "classifier": method.reader.classifier}
    if isinstance(method, Iborm):
        actions = one_hot(batch["teammate_actions"], method.task.actions)
        for name, x in (("observation", batch["next_behaviour"]), ("action", actions)):
            if isinstance(critic := method.estimators[name], Mine):
                _set_count(critic.optimizer, CRITIC_ADAM_STEPS)
                critics[f"critic_{name}"] = critic, x
    updated = deepcopy(method, dict(shared_task))
    updated.update(batch, method.config.learning_rate)

    out = {f"setting/{name}": np.array(value) for name, value in _settings(method).items()}
    out |= {f"batch/{name}": column for name, column in batch.items()}
    out["batch/negatives"] = negatives_order(len(batch["action"]))
    if isinstance(method, IbormVib):  # A copy of the method draws the same noise as the update did.
        code_shape = *batch["teammate_actions"].shape, method.config.code_size
        out["batch/noise"] = deepcopy(method, dict(shared_task)).reader.noise(code_shape)
    out |= _layers("before/target", method.decision, method.target["decision"])
    for name, network in networks.items():
        out |= _state(name, network, method.params, adam, name)
    for name, (critic, _) in critics.items():
        out |= _state(name, critic.network, critic.params, critic.optimizer, "critic")
        out[f"log_average/{name}"] = np.array(critic.log_average)

    encode = getattr(method, "encode", lambda params, behaviour: behaviour[..., :0])
    z = out["value/z"] = encode(method.params, batch["next_behaviour"])
    if isinstance(method, IbormBelief):
        out["value/belief"] = method.reader.shown(method.params, z)
    for name, (critic, x) in critics.items():
        descent = critic.fit(x, z)
        out[f"value/log_average/{name}"] = np.array(critic.log_average)
        out |= _layers(f"grad/{name}", critic.network, descent["critic"])
        out |= _layers(f"after/{name}", critic.network, critic.params["critic"])
    y = out["value/td_target"] = method.td_target(batch, z)
    out["value/prediction"] = method.prediction(method.params, batch, z)
    terms, grads = differentiate(
        lambda p: method.loss(p, batch, encode(p, batch["next_behaviour"]), y), method.params
    )
    out |= {f"value/{name}": terms[name] for name in (*method.losses, "loss")}
    for stage, values in (("grad", grads), ("after", updated.params)):
        for name, network in networks.items():
            out |= _layers(f"{stage}/{name}", network, values[name])
    return out | _layers("after/target", method.decision, updated.target["decision"])


def export(run: str | Path, out: str | Path, task: Any = None) -> None:
    """Write a run's weights and every quantity of one update, to check a port against.

    Args:
        run: A run of IBORM or of one of its variants, or a shipped model.
        out: The .npz or .json file to write. docs/porting.md describes its contents.
        task: The task object, if the run was trained on one. A run folder holds no code.
    """
    refuse_run_file(Path(out))
    with Trained.open(run, task) as trained:
        write_vectors(Path(out), update_vectors(trained.method))


def _worst_entry(gaps: Array, got: Array, want: Array, allowed: float) -> str:
    index = np.unravel_index(gaps.argmax(), gaps.shape)  # A NaN counts as the largest gap.
    place = f"worst at {[int(i) for i in index]}: " if index else ""
    count = (
        f" in {np.count_nonzero(~(gaps <= allowed)):,} of {gaps.size:,} entries" if index else ""
    )
    return (
        f"differs{count}, by up to {gaps[index]:.3g}, where {allowed:.3g} is allowed\n"
        f"{place}yours is {got[index]:.8g}, and ours is {want[index]:.8g}"
    )


def _numbers(vectors: dict[str, Any], name: str, path: str | Path) -> Array:
    """One entry as an array. JSON's null becomes NaN, since many languages write NaN as null."""
    try:
        return np.array(vectors[name], float)
    except (KeyError, TypeError, ValueError) as error:
        raise UserError(f"{name} in {path} is not a rectangular array of numbers") from error


def check_port(ours: str | Path, theirs: str | Path, tolerance: float = 1e-4) -> str | None:
    """Compare a port's update with ours, quantity by quantity.

    Args:
        ours: The file that `export` wrote.
        theirs: The file that the port wrote.
        tolerance: The largest allowed error, as a share of each array's largest entry.

    Returns:
        A description of the first quantity that differs, or None if all of them agree.
    """
    checked("tolerance", tolerance, float, 0, 1)
    expected, actual = read_vectors(Path(ours)), read_vectors(Path(theirs))
    if "setting/actions" not in expected:
        raise UserError(f"{ours} was not written by `tinyiborm export`: give that file first")
    for name in expected:
        if name.startswith(RESULTS) and name not in actual:
            return f"{name} is missing from {theirs}"
        if name.startswith("setting/") or name not in actual:
            continue
        want, got = _numbers(expected, name, ours), _numbers(actual, name, theirs)
        if not want.size:
            continue
        if got.shape != want.shape:
            return f"{name} has the shape {got.shape}, not {want.shape}"
        judged = want
        # An update is tiny beside the weights, so the tolerance is relative to the weights' change.
        if name.startswith("after/"):
            judged = want - _numbers(expected, name.replace("after", "before"), ours)
        allowed = tolerance * np.abs(judged).max() + 3e-7 * (np.abs(want).max() + 1)
        gaps = np.abs(got - want)
        if not gaps.max() <= allowed:
            return f"{name} {_worst_entry(gaps, got, want, allowed)}"
    return None

"""`estimate_mi`: mutual information by MINE critics, each scored on rows that it never saw."""

import math
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from tinyiborm.common import Array, UserError
from tinyiborm.engine.mine import Mine
from tinyiborm.engine.ops import join, log_mean_exp, one_hot
from tinyiborm.engine.optim import annealed, copy

BLOCKS, FOLDS, MAX_LABELS = 20, 5, 256
STEPS, BATCH_SIZE, LEARNING_RATE, WEIGHT_DECAY = 700, 256, 0.02, 0.3


def estimate_mi(x: ArrayLike, y: ArrayLike, seed: int = 0) -> float:
    """I(X; Y) in nats, from paired samples in rows. Keep the rows of a series in their order.

    Each fifth of the rows is scored by a critic that was trained on the others.
    """
    xs, ys = _table("x", x), _table("y", y)
    if len(xs) != len(ys):
        raise UserError(f"x has {len(xs)} samples and y has {len(ys)}: they must be paired")
    rng, both = np.random.default_rng(seed), np.hstack([xs, ys])
    block = _blocks(both, rng)
    # Labels need one-hots, but rounded numbers look like labels and do better without: try both.
    views = [_normal_scores, _with_one_hots] if any(map(_few_values, both.T)) else [_normal_scores]
    tries = [_cross_validate(view(xs), view(ys), block, rng) for view in views]
    _, estimate = max(tries)  # the check rows choose
    return max(0.0, estimate)


def _table(name: str, samples: ArrayLike) -> Array:
    """The samples, checked, as (rows, columns)."""
    try:
        values = np.asarray(samples, np.float64)
    except (TypeError, ValueError) as error:
        raise UserError(f"{name} must be an array of numbers") from error
    if values.ndim not in (1, 2) or len(values) < 100 or not values.size:
        raise UserError(f"{name} must be (samples,) or (samples, dimensions), with 100+ samples")
    if not np.isfinite(values).all():
        raise UserError(f"{name} holds NaN or infinity")
    return values.reshape(len(values), -1)


def _few_values(column: Array) -> bool:
    return len(np.unique(column)) <= min(MAX_LABELS, len(column) / 4)


def _normal_scores(table: Array) -> Array:
    """Each column's ranks as Gaussian quantiles: the same information, without scale or tails."""
    columns = []
    for column in table.T:
        _, rank, ties = np.unique(column, return_inverse=True, return_counts=True)
        quantiles = (ties.cumsum() - ties / 2) / len(column)
        columns.append(np.array([NormalDist().inv_cdf(q) for q in quantiles], np.float32)[rank])
    return np.stack(columns, axis=1)


def _with_one_hots(table: Array) -> Array:
    """Neighbouring labels need have nothing in common, so each gets an input of its own."""
    ranks = [np.unique(column, return_inverse=True)[1] for column in filter(_few_values, table.T)]
    return np.hstack([_normal_scores(table), *(one_hot(rank, rank.max() + 1) for rank in ranks)])


def _blocks(table: Array, rng: np.random.Generator) -> Array:
    """Each row's block, which it shares with its copies and with its neighbours in time.

    A critic can learn any pairing by heart. Scored on near copies of what it has learned, it
    would find information that is not there.
    """
    changes = np.diff(table, axis=0)
    is_sorted = ((changes > 0).any(0) != (changes < 0).any(0)).any()  # a column goes one way only
    runs = np.append(0, changes.any(1)).cumsum()  # numbers each run of equal rows
    if not all(map(_few_values, table.T)):  # equal rows are copies, wherever they stand
        _, first, copy_of = np.unique(table, axis=0, return_index=True, return_inverse=True)
        sample = first.argsort().argsort()[copy_of.ravel()]  # numbered as they first appear
    elif is_sorted or runs[-1] < BLOCKS:  # labels that were gathered by value
        sample, is_sorted = np.arange(len(table)), True
    else:  # labels recur by chance, so only a run of them counts as copies
        sample = runs
    samples = sample.max() + 1
    if is_sorted:  # the order is not that of time, and blocks of it would be unlike each other
        sample = rng.permutation(samples)[sample]
    return sample * BLOCKS // samples


def _cross_validate(
    x: Array, y: Array, block: Array, rng: np.random.Generator
) -> tuple[float, float]:
    """The mean bound on the check rows, which say when to stop, and on the test rows."""
    shuffled = rng.permutation(len(x))  # a row's neighbours would be poor negatives for it
    x, y, block = x[shuffled], y[shuffled], block[shuffled]
    checks, tests = [], []
    for fold in range(FOLDS):
        test, check = block % FOLDS == fold, block % (2 * FOLDS) == (fold + 2) % FOLDS
        train = ~test & ~check
        critic, checked = _best_critic(x[train], y[train], x[check], y[check], rng)
        checks.append(checked)
        tests.append(_bound(critic, x[test], y[test], negatives=64))
    return float(np.mean(checks)), float(np.mean(tests))


def _best_critic(
    x: Array, y: Array, check_x: Array, check_y: Array, rng: np.random.Generator
) -> tuple[Mine, float]:
    """Train a critic on (x, y). Returns it as it was at its best bound on the check rows."""
    critic = Mine(rng, x.shape[1] + y.shape[1], hidden=(64, 64))
    critic.params["critic"] = critic.network.init(rng, last_scale=0.01)  # it starts at 0 nats
    best_bound, best_params = -math.inf, critic.params
    for step in range(STEPS + 1):
        if step % 50 == 0:
            bound = _bound(critic, check_x, check_y, negatives=16)
            if bound > best_bound:
                best_bound, best_params = bound, copy(critic.params)
        rows = rng.choice(len(x), min(BATCH_SIZE, len(x)), replace=False)
        critic.learning_rate = annealed(LEARNING_RATE, step / STEPS, 1.0)
        critic.fit(x[rows], y[rows])
        critic.params["critic"] *= 1 - critic.learning_rate * WEIGHT_DECAY
    critic.params = best_params
    return critic, best_bound


def _bound(critic: Mine, x: Array, y: Array, negatives: int) -> float:
    """The Donsker-Varadhan bound. Several negatives for each row steady its E[exp T]."""
    joint, *shuffled = (
        critic.network(critic.params["critic"], join(np.roll(x, shift, axis=0), y))
        for shift in range(min(negatives + 1, len(x)))
    )
    return float(joint.mean() - log_mean_exp(np.array(shuffled)))

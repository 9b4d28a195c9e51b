"""`estimate_mi`: mutual information by critics that are each scored on rows that it never saw."""

from collections.abc import Callable
from functools import partial
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from tinyiborm.common import Array, UserError
from tinyiborm.engine.mine import Mine
from tinyiborm.engine.ops import join, log_mean_exp, one_hot
from tinyiborm.engine.optim import annealed

BLOCKS, FOLDS, MAX_LABELS = 20, 5, 256
STEPS, BATCH_SIZE, LEARNING_RATE, WEIGHT_DECAY = 700, 256, 0.02, 0.3

Pairs = tuple[Array, Array]  # rows of x, and the rows of y that go with them
Critic = Callable[[Array], Array]  # T(x, y), for rows that hold x and then y
Fit = Callable[[Pairs, Pairs, np.random.Generator], Critic]  # (training rows, check rows, rng)


def estimate_mi(x: ArrayLike, y: ArrayLike, seed: int = 0) -> float:
    """Estimate the mutual information I(X; Y) from paired samples.

    Each fifth of the rows is scored by a critic that was trained on the other rows.

    Args:
        x: At least 100 rows of numbers or labels. Keep a time series in its order.
        y: The same number of rows.
        seed: Seeds the critics.

    Returns:
        The estimate, in nats. It is a lower bound, apart from sampling noise.
    """
    xs, ys = _table("x", x), _table("y", y)
    if len(xs) != len(ys):
        raise UserError(f"x has {len(xs)} samples and y has {len(ys)}: they must be paired")
    rng, both = np.random.default_rng(seed), np.hstack([xs, ys])
    block = _blocks(both, rng)
    ranked = _normal_scores(xs), _normal_scores(ys)
    tries = [_cross_validate(fit, ranked, block, rng) for fit in (_fit_gaussian, _fit_network)]
    if any(map(_few_values, both.T)):  # One-hots help with labels and hurt with rounded numbers.
        labelled = _with_one_hots(xs), _with_one_hots(ys)
        tries.append(_cross_validate(_fit_network, labelled, block, rng))
    _, estimate = max(tries)  # of the kind of critic that did best on the check rows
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
    is_sorted = ((changes > 0).any(0) != (changes < 0).any(0)).any()  # by any one column
    runs = np.append(0, changes.any(1)).cumsum()  # Equal rows next to each other share a number.
    # `sample` numbers the distinct samples, so that the copies of one have the same number.
    if not all(map(_few_values, table.T)):  # Real numbers never recur by chance.
        _, first, copy_of = np.unique(table, axis=0, return_index=True, return_inverse=True)
        sample = first.argsort().argsort()[copy_of.ravel()]  # in the order of first appearance
    elif is_sorted or runs[-1] < BLOCKS:  # Sorting put equal labels together: they are no copies.
        sample, is_sorted = np.arange(len(table)), True
    else:  # Labels do recur by chance, so only equal neighbours count as copies.
        sample = runs
    samples = sample.max() + 1
    if is_sorted:  # Blocks of sorted rows would each cover another range, so we shuffle first.
        sample = rng.permutation(samples)[sample]
    return sample * BLOCKS // samples


def _cross_validate(
    fit: Fit, pairs: Pairs, block: Array, rng: np.random.Generator
) -> tuple[float, float]:
    """The mean bound on the check rows, and on the test rows, which decide nothing."""

    def rows(wanted: Array) -> Pairs:
        shuffled = rng.permutation(np.flatnonzero(wanted))  # `_bound` pairs a row with the next.
        return pairs[0][shuffled], pairs[1][shuffled]

    checks, tests = [], []
    for fold in range(FOLDS):
        test, check = block % FOLDS == fold, block % (2 * FOLDS) == (fold + 2) % FOLDS
        critic = fit(rows(~test & ~check), rows(check), rng)
        checks.append(_bound(critic, *rows(check), negatives=64))
        tests.append(_bound(critic, *rows(test), negatives=64))
    return float(np.mean(checks)), float(np.mean(tests))


def _fit_gaussian(train: Pairs, _: Pairs, __: np.random.Generator) -> Critic:
    """log p(x, y) / p(x) p(y), for a Gaussian p. Where that fits, it needs far fewer rows."""
    both, split = np.hstack(train), train[0].shape[1]
    together = np.cov(both.T) + 1e-4 * np.eye(both.shape[1])  # so that it has an inverse
    apart = together.copy()
    apart[:split, split:] = apart[split:, :split] = 0
    form, centre = (np.linalg.inv(apart) - np.linalg.inv(together)) / 2, both.mean(0)
    return lambda rows: ((rows - centre) @ form * (rows - centre)).sum(-1)


def _fit_network(train: Pairs, check: Pairs, rng: np.random.Generator) -> Critic:
    """A MINE critic, as it was when it did best on the check rows."""
    x, y = train
    mine = Mine(rng, x.shape[1] + y.shape[1], hidden=(64, 64))
    weights = mine.params["critic"] = mine.network.init(rng, last_scale=0.01)  # starts at 0 nats
    moments = []
    for step in range(STEPS + 1):
        if step % 50 == 0:
            moments.append(partial(mine.network, weights.copy()))
        rows = rng.choice(len(x), min(BATCH_SIZE, len(x)), replace=False)
        mine.learning_rate = annealed(LEARNING_RATE, step / STEPS, 1.0)
        mine.fit(x[rows], y[rows])
        weights *= 1 - mine.learning_rate * WEIGHT_DECAY
    return max(moments, key=lambda critic: _bound(critic, *check, negatives=16))


def _bound(critic: Critic, x: Array, y: Array, negatives: int) -> float:
    """The Donsker-Varadhan bound. Several negatives for each row steady its E[exp T]."""
    shifts = range(min(negatives + 1, len(x)))
    joint, *shuffled = (critic(join(np.roll(x, shift, axis=0), y)) for shift in shifts)
    # One true pair is added to the negatives. That caps the bound at the log of their number.
    return float(joint.mean() - log_mean_exp(np.append(shuffled, joint.mean())))

"""Estimates mutual information with critics that are scored on held-out samples."""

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
Critic = Callable[[Array], Array]  # It computes T(x, y) for rows that hold x and then y.
# A `Fit` makes a critic from the training rows, the validation rows and a random generator.
Fit = Callable[[Pairs, Pairs, np.random.Generator], Critic]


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
    candidates = [_cross_validate(fit, ranked, block, rng) for fit in (_fit_gaussian, _fit_network)]
    # One-hot inputs help with class labels but hurt with rounded numbers, so we try both.
    if any(map(_few_values, both.T)):
        labelled = _with_one_hots(xs), _with_one_hots(ys)
        candidates.append(_cross_validate(_fit_network, labelled, block, rng))
    # Take the test score of the type of critic that has the best validation score.
    _, estimate = max(candidates)
    return max(0.0, estimate)


def _table(name: str, samples: ArrayLike) -> Array:
    """Check the samples, and return them as an array of the shape (rows, columns)."""
    try:
        values = np.asarray(samples, np.float64)
    except (TypeError, ValueError) as error:
        raise UserError(f"{name} must be an array of numbers") from error
    if values.ndim not in (1, 2) or len(values) < 100 or not values.size:
        raise UserError(
            f"{name} must have the shape (samples,) or (samples, dimensions), "
            "with at least 100 samples"
        )
    if not np.isfinite(values).all():
        raise UserError(f"{name} holds NaN or infinity")
    return values.reshape(len(values), -1)


def _few_values(column: Array) -> bool:
    """Whether a column has so few distinct values that they may be class labels."""
    return len(np.unique(column)) <= min(MAX_LABELS, len(column) / 4)


def _normal_scores(table: Array) -> Array:
    """Replace each value by the Gaussian quantile of its rank within its column.

    This keeps the mutual information, and removes differences of scale and heavy tails.
    """
    columns = []
    for column in table.T:
        _, rank, ties = np.unique(column, return_inverse=True, return_counts=True)
        quantiles = (ties.cumsum() - ties / 2) / len(column)
        columns.append(np.array([NormalDist().inv_cdf(q) for q in quantiles], np.float32)[rank])
    return np.stack(columns, axis=1)


def _with_one_hots(table: Array) -> Array:
    """Add a one-hot vector for each column of labels, since labels 3 and 4 need not be alike."""
    ranks = [np.unique(column, return_inverse=True)[1] for column in filter(_few_values, table.T)]
    return np.hstack([_normal_scores(table), *(one_hot(rank, rank.max() + 1) for rank in ranks)])


def _blocks(table: Array, rng: np.random.Generator) -> Array:
    """Assign each row to one of the blocks from which the folds are made.

    A row shares its block with its duplicates and with its neighbours in time. A critic can
    memorise any pairing. If it were tested on near copies of its training rows, it would report
    information that is not there.
    """
    changes = np.diff(table, axis=0)
    is_sorted = ((changes > 0).any(0) != (changes < 0).any(0)).any()  # Sorted by some column.
    runs = np.append(0, changes.any(1)).cumsum()  # Equal rows next to each other share a number.
    # `sample` gives each distinct sample a number. Duplicates get the same number.
    if not all(map(_few_values, table.T)):  # Real numbers never recur by chance.
        _, first, copy_of = np.unique(table, axis=0, return_index=True, return_inverse=True)
        # The numbers follow the order in which the samples first appear.
        sample = first.argsort().argsort()[copy_of.ravel()]
    elif is_sorted or runs[-1] < BLOCKS:  # Equal labels are adjacent because of the sorting.
        sample, is_sorted = np.arange(len(table)), True
    else:  # Labels recur by chance, so only equal neighbours count as duplicates.
        sample = runs
    samples = sample.max() + 1
    if is_sorted:  # Blocks of sorted rows would each cover another range, so we shuffle first.
        sample = rng.permutation(samples)[sample]
    return sample * BLOCKS // samples


def _cross_validate(
    fit: Fit, pairs: Pairs, block: Array, rng: np.random.Generator
) -> tuple[float, float]:
    """Return the mean bound on the validation rows, and the mean bound on the test rows.

    The test rows are never used to choose a critic, so the second number is a fair estimate.
    """

    def rows(wanted: Array) -> Pairs:
        shuffled = rng.permutation(np.flatnonzero(wanted))  # `_bound` pairs a row with the next.
        return pairs[0][shuffled], pairs[1][shuffled]

    validation_bounds, test_bounds = [], []
    for fold in range(FOLDS):
        test, validation = block % FOLDS == fold, block % (2 * FOLDS) == (fold + 2) % FOLDS
        critic = fit(rows(~test & ~validation), rows(validation), rng)
        validation_bounds.append(_bound(critic, *rows(validation), negatives=64))
        test_bounds.append(_bound(critic, *rows(test), negatives=64))
    return float(np.mean(validation_bounds)), float(np.mean(test_bounds))


def _fit_gaussian(train: Pairs, _: Pairs, __: np.random.Generator) -> Critic:
    """The critic log(p(x, y) / (p(x) p(y))), for a Gaussian p that is fitted to the rows.

    On Gaussian data, this critic needs far fewer rows than a network does.
    """
    both, split = np.hstack(train), train[0].shape[1]
    # The small diagonal term makes the covariance invertible.
    joint = np.cov(both.T) + 1e-4 * np.eye(both.shape[1])
    independent = joint.copy()
    independent[:split, split:] = independent[split:, :split] = 0
    form, mean = (np.linalg.inv(independent) - np.linalg.inv(joint)) / 2, both.mean(0)
    return lambda rows: ((rows - mean) @ form * (rows - mean)).sum(-1)


def _fit_network(train: Pairs, validation: Pairs, rng: np.random.Generator) -> Critic:
    """Train a MINE critic, and return the snapshot that did best on the validation rows."""
    x, y = train
    mine = Mine(rng, x.shape[1] + y.shape[1], hidden=(64, 64))
    # A small last layer makes the first estimate about 0 nats.
    weights = mine.params["critic"] = mine.network.init(rng, last_scale=0.01)
    snapshots = []
    for step in range(STEPS + 1):
        if step % 50 == 0:
            snapshots.append(partial(mine.network, weights.copy()))
        rows = rng.choice(len(x), min(BATCH_SIZE, len(x)), replace=False)
        mine.learning_rate = annealed(LEARNING_RATE, step / STEPS, 1.0)
        mine.fit(x[rows], y[rows])
        weights *= 1 - mine.learning_rate * WEIGHT_DECAY
    return max(snapshots, key=lambda critic: _bound(critic, *validation, negatives=16))


def _bound(critic: Critic, x: Array, y: Array, negatives: int) -> float:
    """The Donsker-Varadhan bound. Using several negatives per row reduces the noise in E[exp T]."""
    shifts = range(min(negatives + 1, len(x)))
    joint, *shuffled = (critic(join(np.roll(x, shift, axis=0), y)) for shift in shifts)
    # The mean score of the true pairs is added as one more negative. The bound then can't exceed
    # the log of the number of negatives.
    return float(joint.mean() - log_mean_exp(np.append(shuffled, joint.mean())))

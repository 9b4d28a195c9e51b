"""`estimate_mi`: the mutual information of two columns of data."""

import math
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from tinyiborm.common import Array, UserError
from tinyiborm.engine.mine import Mine
from tinyiborm.engine.ops import join, log_mean_exp
from tinyiborm.engine.optim import annealed, copy


def _normal_scores(name: str, samples: ArrayLike) -> Array:
    """Each column's ranks as Gaussian quantiles: the same information, without scale or tails."""
    try:
        values = np.asarray(samples, np.float64)
    except (TypeError, ValueError) as error:
        raise UserError(f"{name} must be an array of numbers") from error
    if values.ndim not in (1, 2) or len(values) < 100 or not values.size:
        raise UserError(f"{name} must be (samples,) or (samples, dimensions), with 100+ samples")
    if not np.isfinite(values).all():
        raise UserError(f"{name} holds NaN or infinity")
    columns = []
    for column in values.reshape(len(values), -1).T:
        _, rank, ties = np.unique(column, return_inverse=True, return_counts=True)
        quantiles = (ties.cumsum() - ties / 2) / len(column)
        columns.append(np.array([NormalDist().inv_cdf(q) for q in quantiles], np.float32)[rank])
    return np.stack(columns, axis=1)


def _held_out_bound(critic: Mine, x: Array, y: Array, shifts: int) -> float:
    """The bound with several negatives for each sample, which steadies E[exp T]."""
    joint, *shuffled = (
        critic.network(critic.params["critic"], join(np.roll(x, shift, axis=0), y))
        for shift in range(min(shifts + 1, len(x)))
    )
    return float(joint.mean() - log_mean_exp(np.array(shuffled)))


def estimate_mi(x: ArrayLike, y: ArrayLike, seed: int = 0) -> float:
    """I(X; Y) in nats, from paired samples in rows.

    A fresh critic trains on 55% of them, 10% pick its best moment, and the rest give the estimate.
    """
    xs, ys = _normal_scores("x", x), _normal_scores("y", y)
    if len(xs) != len(ys):
        raise UserError(f"x has {len(xs)} samples and y has {len(ys)}: they must be paired")
    rng, steps = np.random.default_rng(seed), 3000
    train, check, test = np.split(rng.permutation(len(xs)), [len(xs) * p // 100 for p in (55, 65)])
    critic = Mine(rng, xs.shape[1] + ys.shape[1], hidden=(64, 64))
    best_bound, best_params = -math.inf, critic.params
    for step in range(1, steps + 1):
        rows = rng.choice(train, min(256, len(train)), replace=False)
        critic.learning_rate = annealed(0.003, step / steps, 1.0)
        critic.fit(xs[rows], ys[rows])
        if step % 50 == 0:
            bound = _held_out_bound(critic, xs[check], ys[check], shifts=16)
            if bound > best_bound:
                best_bound, best_params = bound, copy(critic.params)
    critic.params = best_params
    return max(0.0, _held_out_bound(critic, xs[test], ys[test], shifts=128))

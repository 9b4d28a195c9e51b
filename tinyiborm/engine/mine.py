"""MINE (Belghazi et al., 2018): mutual information as the best Donsker-Varadhan bound."""

import math
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from tinyiborm.common import Array, Arrays, UserError
from tinyiborm.engine.autodiff import differentiate, stop_gradient
from tinyiborm.engine.mlp import MLP
from tinyiborm.engine.ops import donsker_varadhan, join, log_mean_exp
from tinyiborm.engine.optim import Adam, annealed, copy

AVERAGE_RATE = 0.01


def negatives_order(rows: int) -> Array:
    """Pairs each row with the one before it. Batches come shuffled, so that is a random other."""
    return np.arange(-1, rows - 1) % rows


class Critic:
    """The network T(x, z), with its optimiser and its moving average of E[exp T]."""

    saved = ("params", "optimizer", "log_average")

    def __init__(self, rng: np.random.Generator, inputs: int, *hidden: int) -> None:
        self.network = MLP(inputs, *hidden, 1)
        self.params = {"critic": self.network.init(rng)}
        self.optimizer = Adam(self.params)
        self.log_average = 0.0

    def scores(self, params: Arrays, x: Array, z: Array) -> Array:
        """T on the true pairs, stacked on T on pairs whose x comes from another row."""
        both = np.array([x, x[negatives_order(len(x))]])
        return self.network(params["critic"], join(both, z))

    def bound(self, x: Array, z: Array) -> Array:
        """The frozen critic's estimate of I(X; Z), in nats. Differentiable in z."""
        return donsker_varadhan(self.scores(self.params, x, z))

    def fit(self, x: Array, z: Array, learning_rate: float) -> Arrays:
        """One step up the bound. Returns its gradient."""

        def loss(params: Arrays) -> Arrays:
            scores = self.scores(params, x, z)
            self._track(float(log_mean_exp(stop_gradient(scores)[1])))
            return {"loss": donsker_varadhan(scores, self.log_average)}

        _, grads = differentiate(loss, self.params)
        self.optimizer.step(self.params, grads, -learning_rate)  # ascent
        return grads

    def _track(self, log_batch_mean: float) -> None:
        old = self.log_average if self.optimizer.steps else log_batch_mean
        kept, added = old + math.log1p(-AVERAGE_RATE), log_batch_mean + math.log(AVERAGE_RATE)
        self.log_average = float(np.logaddexp(kept, added))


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


def _held_out_bound(critic: Critic, x: Array, y: Array, shifts: int) -> float:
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
    critic = Critic(rng, xs.shape[1] + ys.shape[1], 64, 64)
    best_bound, best_params = -math.inf, critic.params
    for step in range(1, steps + 1):
        rows = rng.choice(train, min(256, len(train)), replace=False)
        critic.fit(xs[rows], ys[rows], annealed(0.003, step / steps, 1.0))
        if step % 50 == 0:
            bound = _held_out_bound(critic, xs[check], ys[check], shifts=16)
            if bound > best_bound:
                best_bound, best_params = bound, copy(critic.params)
    critic.params = best_params
    return max(0.0, _held_out_bound(critic, xs[test], ys[test], shifts=128))

"""MINE (Belghazi et al., 2018): mutual information as the best Donsker-Varadhan bound."""

import math
from typing import ClassVar, Protocol

import numpy as np
from autograd import make_vjp

from tinyiborm.common import Array, Arrays
from tinyiborm.engine.autodiff import stop_gradient
from tinyiborm.engine.mlp import MLP
from tinyiborm.engine.ops import corrected_loss, donsker_varadhan, log_mean_exp
from tinyiborm.engine.optim import Adam

AVERAGE_RATE = 0.01


class Estimator(Protocol):
    """An estimator of I(X; Z), as IBORM uses it. x and z are paired along their leading axes."""

    saved: ClassVar[tuple[str, ...]]  # the attributes that belong in a checkpoint, if any

    def fit(self, x: Array, z: Array) -> object:
        """Learn from a batch, if there is anything to learn."""

    def estimate(self, x: Array, z: Array) -> Array:
        """Return the estimate in nats. It must be differentiable with respect to z."""


class Unmeasured:
    """An estimator that always returns 0. It is used for a term whose weight in the loss is 0."""

    saved: ClassVar[tuple[str, ...]] = ()

    def fit(self, x: Array, z: Array) -> None:
        pass

    def estimate(self, x: Array, z: Array) -> Array:
        return np.zeros((), np.float32)


def negatives_order(rows: int) -> Array:
    """For each row, the index of the row before it, which supplies its negative sample.

    Batches are shuffled, so the row before is a random other row.
    """
    return np.arange(-1, rows - 1) % rows


class Mine:
    """A critic T(x, z), with its optimiser and its moving average of E[exp T]."""

    saved: ClassVar[tuple[str, ...]] = ("params", "optimizer", "log_average")

    def __init__(
        self,
        rng: np.random.Generator,
        inputs: int,
        learning_rate: float = 0.001,
        hidden: tuple[int, ...] = (32,),
    ) -> None:
        self.network = MLP(inputs, *hidden, 1)
        self.params = {"critic": self.network.init(rng)}
        self.optimizer, self.learning_rate = Adam(self.params), learning_rate
        self.log_average = 0.0

    def scores(self, params: Arrays, x: Array, z: Array) -> Array:
        """Return two stacked arrays: the critic's scores of the true pairs, and of the negatives.

        A negative pairs a row's z with the x of the row before.
        """
        both = np.concatenate([x, x[-1:], x[:-1]]).reshape(2, *x.shape)
        return self.network(params["critic"], both, z)

    def estimate(self, x: Array, z: Array) -> Array:
        """The Donsker-Varadhan bound. No gradient reaches the critic's weights."""
        return donsker_varadhan(self.scores(self.params, x, z))

    def loss(self, weights: Array, x: Array, z: Array) -> Array:
        scores = self.scores({"critic": weights}, x, z)
        self.track(float(log_mean_exp(stop_gradient(scores)[1])))
        return corrected_loss(scores, self.log_average)

    traced_loss = make_vjp(loss, argnum=1)  # This does what `grad` does, with fewer checks.

    def fit(self, x: Array, z: Array) -> Arrays:
        """Take one gradient step on `loss`, which raises the bound. Return the gradient."""
        backward, loss = self.traced_loss(self.params["critic"], x, z)
        grads = {"critic": backward(loss.dtype.type(1))}
        self.optimizer.step(self.params, grads, self.learning_rate)
        return grads

    def track(self, log_batch_mean: float) -> None:
        """Move the moving average toward this batch's E[exp T], using logs to avoid overflow."""
        old = self.log_average if self.optimizer.steps else log_batch_mean
        kept, added = old + math.log1p(-AVERAGE_RATE), log_batch_mean + math.log(AVERAGE_RATE)
        self.log_average = float(np.logaddexp(kept, added))

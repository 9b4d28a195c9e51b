import autograd.numpy as anp
import numpy as np
import pytest
from autograd import make_vjp

from tinyiborm.engine import ops
from tinyiborm.engine.mlp import MLP
from tinyiborm.engine.sinkhorn import balance

NETWORK, INDEX = MLP(3, 5, 4, 2), np.array([2, 0, 1, 2])
TARGET = np.random.default_rng(1).dirichlet(np.ones(3), (2, 4)).astype(np.float32)


def plain_mlp(params, x):
    x = anp.maximum(anp.dot(x, params[:15].reshape(3, 5)) + params[15:20], 0)
    x = anp.maximum(anp.dot(x, params[20:40].reshape(5, 4)) + params[40:44], 0)
    return anp.dot(x, params[44:52].reshape(4, 2)) + params[52:]


def plain_log_softmax(x, axis=-1):
    return x - anp.log(anp.sum(anp.exp(x), axis, keepdims=True))


def plain_balance(x):
    x = x / 4
    for _ in range(2):
        x = 2 * x
        for _ in range(3):
            x = x - anp.log(anp.sum(anp.exp(plain_log_softmax(x)), 1, keepdims=True))
    return x


CASES = {
    "mlp": (NETWORK, plain_mlp, [(NETWORK.size,), (2, 6, 3)]),
    "mlp of two inputs": (
        NETWORK,
        lambda p, a, b: plain_mlp(p, anp.concatenate([a, anp.stack([b, b])], -1)),
        [(NETWORK.size,), (2, 6, 1), (6, 2)],
    ),
    "corrected_loss": (
        lambda s: ops.corrected_loss(s, 0.5),
        lambda s: anp.mean(anp.exp(s[1])) / np.exp(0.5) - anp.mean(s[0]),
        [(2, 5, 3, 1)],
    ),
    "join": (ops.join, lambda a, b: anp.concatenate([a, b], -1), [(4, 3), (4, 2)]),
    "join, repeating": (
        ops.join,
        lambda a, b: anp.concatenate([a, anp.stack([b, b])], -1),
        [(2, 4, 3), (4, 2)],
    ),
    "join, merging": (ops.join, lambda a, b: anp.hstack([a, b.reshape(4, 6)]), [(4, 3), (4, 2, 3)]),
    "flatten": (ops.flatten, lambda x: x.reshape(2, 12), [(2, 4, 3)]),
    "pick": (lambda x: ops.pick(x, INDEX), lambda x: x[np.arange(4), INDEX], [(4, 3)]),
    "tanh": (ops.tanh, anp.tanh, [(4, 3)]),
    "mean": (ops.mean, anp.mean, [(4, 3)]),
    "row_sum": (ops.row_sum, lambda x: anp.sum(x, -1), [(2, 4, 3)]),
    "squared_error": (
        lambda x: ops.squared_error(x, TARGET),
        lambda x: anp.mean((x - TARGET) ** 2),
        [(2, 4, 3)],
    ),
    "log_softmax": (ops.log_softmax, plain_log_softmax, [(2, 4, 3)]),
    "cross_entropy": (
        lambda x: ops.cross_entropy(x, TARGET),
        lambda x: -anp.mean(anp.sum(TARGET * plain_log_softmax(x), -1)),
        [(2, 4, 3)],
    ),
    "cross_entropy, with no label in some rows": (
        lambda x: ops.cross_entropy(x, ops.one_hot(np.array([1, -1, 2, -1]), 3)),
        lambda x: -(plain_log_softmax(x)[0, 1] + plain_log_softmax(x)[2, 2]) / 4,
        [(4, 3)],
    ),
    "squash, tanh": (lambda x: ops.squash(x, "tanh", 0.3), lambda x: 0.3 * anp.tanh(x), [(4, 3)]),
    "squash, relu": (lambda x: ops.squash(x, "relu", 2.0), lambda x: x + anp.abs(x), [(4, 3)]),
    "donsker_varadhan": (
        ops.donsker_varadhan,
        lambda s: anp.mean(s[0]) - anp.log(anp.mean(anp.exp(s[1]))),
        [(2, 5, 3, 1)],
    ),
    "balance": (lambda x: balance(x, 3, 2), plain_balance, [(2, 4, 4)]),
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", CASES)
def test_primitive_matches_plain_autograd_and_stays_float32(name, seed):
    fused, plain, shapes = CASES[name]
    rng = np.random.default_rng(seed)
    args = [rng.normal(size=shape).astype(np.float32) for shape in shapes]
    for argnum in range(len(args)):
        (ours, value), (theirs, expected) = (make_vjp(f, argnum)(*args) for f in (fused, plain))
        g = rng.normal(size=np.shape(value)).astype(np.float32)
        assert value.dtype == ours(g).dtype == np.float32
        np.testing.assert_allclose(value, expected, rtol=1e-4, atol=1e-5)
        np.testing.assert_allclose(ours(g), theirs(g), rtol=1e-4, atol=1e-5)


def test_squared_error_refuses_to_broadcast():
    with pytest.raises(ValueError, match="shape"):
        ops.squared_error(np.zeros((4, 1)), np.zeros(4))


def test_sampling_follows_the_softmax(rng):
    draws = ops.sample(np.log([[0.1, 0.3, 0.6]]).repeat(20_000, 0), rng)
    np.testing.assert_allclose(np.bincount(draws) / 20_000, [0.1, 0.3, 0.6], atol=0.01)

"""Each fused primitive against the same expression in plain autograd."""

import subprocess
import sys
from importlib.metadata import version

import autograd.numpy as anp
import numpy as np
import pytest
from autograd import grad, make_vjp
from conftest import ROOT, assert_matches_finite_differences

from tinyiborm import UserError
from tinyiborm.engine import ops
from tinyiborm.engine.autodiff import differentiate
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


def test_differentiate_is_autograd_grad_when_a_parameter_is_used_twice(rng):
    params = {"a": rng.normal(size=3), "b": rng.normal(size=3)}

    def loss(p):
        return anp.sum(anp.sin(p["a"]) * p["b"] + p["a"] ** 2)

    terms, grads = differentiate(lambda p: {"loss": loss(p)}, params)
    assert terms["loss"] == loss(params)
    for name, expected in grad(loss)(params).items():
        np.testing.assert_allclose(grads[name], expected)


def test_a_float64_constant_in_a_loss_leaves_the_gradient_as_it_is(rng):
    params, x = {"net": NETWORK.init(rng)}, rng.normal(size=(6, 3))

    def gradient(x, factor):
        return differentiate(lambda p: {"loss": ops.mean(NETWORK(p["net"], x) * factor)}, params)[1]

    for wide in gradient(x.astype("f"), np.full(2, 3.0)), gradient(x, np.float64(3)):
        assert wide["net"].dtype == np.float32
        np.testing.assert_allclose(wide["net"], gradient(x.astype("f"), 3)["net"], atol=1e-5)


CHOSEN = np.eye(3) > 0
MENDED = {
    "tile": lambda x: anp.tile(x[:2], 2),
    "repeat": lambda x: anp.repeat(x, 2, axis=-1),
    "transpose": lambda x: anp.transpose(x, (-1, 0)),
    "where": lambda x: anp.where(CHOSEN, x[0, 0], x[1]),
    "clip": lambda x: anp.clip(x[0], -9 * CHOSEN, 9),
    "full": lambda x: anp.full((3, 3), x[0]),
    "full_like": lambda x: anp.full_like(x, x[0, 0]),
    "diag": lambda x: anp.diag(x[:2]),
    "diagonal": lambda x: anp.diagonal(x[:2], 0, -1, -2),
    "triu": lambda x: anp.triu(x[0]) + anp.tril(x[1]),
    "var": lambda x: anp.var(x, correction=1),
    "std": lambda x: anp.std(x, axis=0, correction=1),
}


@pytest.mark.parametrize("name", MENDED)
def test_a_gradient_that_autograd_had_wrong_is_right(name, rng):
    params = {"x": rng.normal(size=(3, 3)).astype(np.float32)}
    weights = rng.normal(size=MENDED[name](params["x"]).shape)

    def loss(p):
        return anp.sum(weights * MENDED[name](p["x"]))

    _, grads = differentiate(lambda p: {"loss": loss(p)}, params)
    assert_matches_finite_differences(loss, params, grads)


def with_a_newer_keyword(function):
    """Autograd 1.8 refuses such a keyword itself, so it has no gradient to judge."""
    is_old = version("autograd").startswith("1.8")
    return pytest.param(function, marks=pytest.mark.xfail(is_old, reason="1.8", raises=TypeError))


@pytest.mark.parametrize(
    "wrong",
    [
        lambda x: anp.linalg.norm(x[0], np.inf),
        with_a_newer_keyword(lambda x: anp.linalg.norm(x, axis=-1, keepdims=True)),
        lambda x: anp.linalg.solve(x[None], np.ones(3)),
        lambda x: anp.outer(x, x[0]),
        lambda x: anp.kron(x, np.ones((2, 2, 2))),
        lambda x: anp.cross(x[0], x),
        lambda x: anp.linspace(x, 1.0, 3),
        with_a_newer_keyword(lambda x: anp.sum(x, where=CHOSEN)),
        with_a_newer_keyword(lambda x: anp.mean(x, where=CHOSEN)),
        with_a_newer_keyword(lambda x: x.std(where=CHOSEN)),
        with_a_newer_keyword(lambda x: anp.var(x, mean=np.ones((1, 1)))),
        lambda x: anp.linalg.norm(anp.stack([x, x, x]), axis=(-2, -1)),
    ],
)
def test_a_gradient_that_stays_wrong_is_refused(wrong, rng):
    with pytest.raises(UserError, match="autograd's gradient of"):
        differentiate(lambda p: {"loss": anp.sum(wrong(p["x"]))}, {"x": rng.normal(size=(3, 3))})


@pytest.mark.parametrize(
    "right",
    [
        lambda x: anp.linalg.solve(anp.stack([x, x.T]) + 3 * CHOSEN, anp.stack([x, x])),
        lambda x: anp.linalg.norm(x, axis=(0, 1)),
        with_a_newer_keyword(lambda x: anp.linalg.norm(x, keepdims=True)),
        lambda x: anp.kron(anp.stack([x, x]), x),
        lambda x: anp.cross(x, np.arange(3.0)),
        lambda x: anp.linspace(x[0], x[1], 3),
        with_a_newer_keyword(lambda x: anp.sum(x, where=CHOSEN | True)),
    ],
)
def test_a_right_gradient_of_a_suspect_function_is_kept(right, rng):
    def loss(p):
        return anp.sum(anp.sin(right(p["x"])))

    params = {"x": rng.normal(size=(3, 3)).astype(np.float32)}
    _, grads = differentiate(lambda p: {"loss": loss(p)}, params)
    assert_matches_finite_differences(loss, params, grads)


OWN_CLIP = """
from autograd import grad
from autograd.extend import defvjp, primitive

@primitive
def clip(x, low, high):
    return min(max(x, low), high)

defvjp(clip, lambda *_: lambda g: g)  # It passes gradients straight through.
import tinyiborm.engine.autodiff
assert grad(clip)(5.0, 0.0, 1.0) == 1
"""


def test_a_users_primitive_keeps_its_gradient_whatever_its_name():
    subprocess.run([sys.executable, "-c", OWN_CLIP], cwd=ROOT, check=True)


def test_squared_error_refuses_to_broadcast():
    with pytest.raises(ValueError, match="shape"):
        ops.squared_error(np.zeros((4, 1)), np.zeros(4))


def test_sampling_follows_the_softmax(rng):
    draws = ops.sample(np.log([[0.1, 0.3, 0.6]]).repeat(20_000, 0), rng)
    np.testing.assert_allclose(np.bincount(draws) / 20_000, [0.1, 0.3, 0.6], atol=0.01)


def test_balance_shares_out_the_columns_even_of_sharp_logits(rng):
    logits = 10 * rng.normal(size=(20, 6, 6)).astype(np.float32)
    np.testing.assert_allclose(ops.softmax(balance(logits, 300, 5)).sum(1), 1, atol=0.02)

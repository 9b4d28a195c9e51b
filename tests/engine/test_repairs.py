import subprocess
import sys
from importlib.metadata import version

import autograd.numpy as anp
import numpy as np
import pytest
from conftest import ROOT, assert_matches_finite_differences

from tinyiborm import UserError
from tinyiborm.engine.autodiff import differentiate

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
def test_a_repaired_gradient_matches_finite_differences(name, rng):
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
def test_a_gradient_that_cannot_be_repaired_is_refused(wrong, rng):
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
def test_a_correct_gradient_of_a_repaired_function_is_kept(right, rng):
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

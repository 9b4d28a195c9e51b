import autograd.numpy as anp
import numpy as np
from autograd import grad

from tinyiborm.engine import ops
from tinyiborm.engine.autodiff import differentiate
from tinyiborm.engine.mlp import MLP

NETWORK, INDEX = MLP(3, 5, 4, 2), np.array([2, 0, 1, 2])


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

# %% [markdown]
# # 2. An MLP and Adam on autograd
# A network is a function `f(params, x)`. Autograd turns a loss into a function that returns its
# gradient. That is all the framework there is.

# %%
import os

import autograd.numpy as anp
import matplotlib.pyplot as plt
import numpy as np
from autograd import grad

from tinyiborm.engine.autodiff import differentiate
from tinyiborm.engine.mlp import MLP
from tinyiborm.engine.ops import squared_error
from tinyiborm.engine.optim import Adam

STEPS = 20 if os.getenv("QUICK") else 2000
rng = np.random.default_rng(0)
x = rng.uniform(-3, 3, (256, 1)).astype(np.float32)
y = np.sin(2 * x)

network = MLP(1, 32, 32, 1)  # only the shape
start = network.init(rng, last_scale=0.1)  # all the weights, in one flat vector


def plain_loss(layers: list) -> float:
    h = x
    for weights, bias in layers[:-1]:
        h = anp.maximum(h @ weights + bias, 0)
    weights, bias = layers[-1]
    return anp.mean((h @ weights + bias - y) ** 2)


# %% [markdown]
# Autograd pays for every operation that it records. So the engine hands it a whole network as one
# operation, with the derivative written beside it in `engine/mlp.py`. The gradient is the same.


# %%
def loss(params: dict) -> dict:
    return {"loss": squared_error(network(params["net"], x), y)}


plain = grad(plain_loss)(network.layers(start))
fused = network.layers(differentiate(loss, {"net": start})[1]["net"])
print("largest difference in the first layer:", np.abs(plain[0][0] - fused[0][0]).max())

# %% [markdown]
# Plain gradient descent takes steps as uneven as the gradient. Adam divides each weight's step by
# the recent size of that weight's gradient.

# %%
figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.5), layout="constrained")
grid = np.linspace(-3, 3, 200, dtype=np.float32)[:, None]
right.plot(x, y, ".", color="0.8", label="data")
for name in ("gradient descent", "Adam"):
    params, history = {"net": start.copy()}, []
    adam = Adam(params)
    for _ in range(STEPS):
        terms, grads = differentiate(loss, params)
        history.append(terms["loss"])
        if name == "Adam":
            adam.step(params, grads, learning_rate=0.003)
        else:
            params["net"] -= 0.003 * grads["net"]
    left.semilogy(history)
    right.plot(grid, network(params["net"], grid), label=name)
left.set(xlabel="step", title="squared error")
right.legend()
figure.savefig("lesson2.png")
plt.show()

# %% [markdown]
# Now try the exercises `adam_step` and `value_loss`.

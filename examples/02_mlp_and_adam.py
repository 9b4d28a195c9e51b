# %% [markdown]
# # 2. From a table to a network
#
# **When a state is a position, made of real numbers, no state comes twice. What can take the
# Q-table's place?**
#
# ## The idea
#
# A table learns nothing about a state from its neighbours. A *function* with adjustable weights θ
# does. Ours is a *multilayer perceptron*, or MLP, which we will just call a *network*. Each of its
# layers multiplies by a matrix W and adds a vector b. Between them stands the *ReLU*, relu(h) =
# max(h, 0), since a chain of linear maps would still be linear. The numbers between two layers are
# called *hidden units*.
#
# $$f_\theta(x) = \mathrm{relu}(\mathrm{relu}(x W_1 + b_1)\, W_2 + b_2)\, W_3 + b_3$$
#
# Tabular Q-learning moves one entry a little toward a target y. A network does the same for a
# random *batch* of examples, by stepping down the gradient g of a *loss* L, a number that says how
# wrong it is. The learning rate α sets the size of the step:
#
# $$
# L = \mathrm{mean}\,(y - f_\theta(x))^2 \qquad g = \nabla_\theta L \qquad \theta \leftarrow
# \theta - \alpha g
# $$
#
# You needn't work out g. The autograd package records each operation that computes L, and applies
# the chain rule to that record backward. `grad(loss)` is a function that returns g.
#
# ![The loss is computed forward, and its gradient backward](../docs/lessons/diagram2.png)
#
# That is *gradient descent*. Its trouble is that one α has to suit all weights, though some have
# gradients far larger than others. *Adam* keeps running averages of each weight's gradient and of
# its square, and divides one by the root of the other. Both start at 0, so at step t they are
# scaled up to make good the missing history.
#
# $$m \leftarrow 0.9\, m + 0.1\, g \qquad v \leftarrow 0.999\, v + 0.001\, g^2$$
#
# $$
# \hat m = \frac{m}{1 - 0.9^t} \qquad \hat v = \frac{v}{1 - 0.999^t} \qquad \theta
# \leftarrow \theta - \alpha \frac{\hat m}{\sqrt{\hat v} + 10^{-8}}
# $$
#
# ## Predict
#
# We fit sin 2x on x from −3 to 3, and give each of these two *optimisers* the same four learning
# rates. Which gets closer, at its best rate? And what will the network say at x = 5?
#
# ## The experiment
#
# You will write a network and Adam as this lesson's exercises. Here we use the library's. `MLP(1,
# 32, 32, 1)` has one input, two layers of 32 hidden units, and one output, and keeps all its
# weights in one flat vector. First we test autograd: nudge one weight, and see how far the loss
# moves.

# %%
import os

import autograd.numpy as anp
import matplotlib.pyplot as plt
import numpy as np
from autograd import grad

from tinyiborm.engine.mlp import MLP
from tinyiborm.engine.optim import Adam

SEED, QUICK = int(os.getenv("SEED", "0")), bool(os.getenv("QUICK"))
rng = np.random.default_rng(SEED)
x_train, x_choose, x_test = rng.uniform(-3, 3, (3, 256, 1))
network = MLP(1, 32, 32, 1)
start = network.init(rng).astype(float)
_, first_bias = network.layers(start)[0]
first_bias[:] = rng.normal(size=32)  # With b = 0, all of the first layer's bends would be at x = 0.


def loss(weights: np.ndarray, x: np.ndarray) -> float:
    return anp.mean((np.sin(2 * x) - network(weights, x)) ** 2)  # anp is autograd's NumPy.


nudged = start.copy()
nudged[0] += 1e-6
by_nudging = (loss(nudged, x_train) - loss(start, x_train)) / 1e-6
by_autograd = grad(loss)(start, x_train)[0]
print(f"the network has {len(start):,} weights")
print(f"one weight's gradient: {by_nudging:.4f} by nudging, {by_autograd:.4f} by autograd")

# %% [markdown]
# Now train. The data is split three ways: one part to learn from, one to choose the learning rate,
# and one for the score. A score on data that you chose by is too kind.

# %%
STEPS = 10 if QUICK else 800


def fit(optimiser: str, first_rate: float) -> np.ndarray:
    weights = {"f": start.copy()}  # Adam can serve several networks, so each has a name.
    adam = Adam(weights)
    for t in range(STEPS):
        rate = first_rate * (1 - t / STEPS)  # It falls to 0, so that the weights settle.
        g = grad(loss)(weights["f"], rng.choice(x_train, 64))
        if optimiser == "Adam":
            adam.step(weights, {"f": g}, rate)
        else:
            weights["f"] -= rate * g
    return weights["f"]


rates, grid, test_error = [0.003, 0.01, 0.03, 0.1], np.linspace(-5, 5, 200)[:, None], {}
figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained")
right.axvspan(-3, 3, color="0.93", label="where the data lies")
right.plot(grid, np.sin(2 * grid), "k:", label="sin 2x")
beyond = {}
for optimiser in ("gradient descent", "Adam"):
    with np.errstate(all="ignore"):  # Too large a rate ends in NaN, and gets no dot.
        fitted = [fit(optimiser, rate) for rate in rates]
    best = fitted[np.nanargmin([loss(weights, x_choose) for weights in fitted])]
    test_error[optimiser], beyond[optimiser] = loss(best, x_test), loss(best, abs(x_test) + 3)
    print(
        f"{optimiser}: test error {test_error[optimiser]:.4f}; from 3 to 6, {beyond[optimiser]:.2f}"
    )
    left.loglog(rates, [loss(weights, x_test) for weights in fitted], "o-")
    right.plot(grid, network(best, grid), label=optimiser)
left.set(xlabel="learning rate", ylabel=f"test error after {STEPS} steps")
right.set(xlabel="x", ylabel="f(x), at the chosen rate")
figure.legend(loc="outside lower center", ncols=4)
figure.savefig("lesson2.png")

# %% [markdown]
# ## What the picture shows
#
# On the left, Adam gets closer than gradient descent, which crawls at small rates and overshoots at
# large ones. Every network in this course learns by Adam. On the right, the network fills in the
# gaps between its examples, which a table can't. Outside them it runs on in a straight line, and is
# confidently wrong. A network that stands for Q can be just as wrong about states and actions that
# it has never met.

# %%
claims = {
    "autograd's gradient is the slope of the loss": np.isclose(by_nudging, by_autograd, rtol=1e-3),
    "Adam's test error is lower than gradient descent's": (
        test_error["Adam"] < test_error["gradient descent"]
    ),
    "beyond the data, the error is over ten times larger": beyond["Adam"] > 10 * test_error["Adam"],
}
for claim, holds in claims.items():
    print("holds:" if holds else "FAILS:", claim)
plt.show()

# %% [markdown]
# ## Discuss
#
# 1. How far does Adam's first step move a weight? What changes if the loss is multiplied by 1,000?
# 2. Nudging gives gradients too. Why don't we train that way?
# 3. In Q-learning the target y comes from the network that is being trained. What could go wrong
#    there that can't go wrong with sin 2x?
#
# **Exercises:** `mlp`, `adam_step` and `value_loss`, in [exercises.py](exercises/exercises.py).

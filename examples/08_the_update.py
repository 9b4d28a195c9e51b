# %% [markdown]
# # 8. One update, term by term
#
# **You have met every part of IBORM. How do they make one update, and which part does the work?**
#
# ## The idea
#
# An update takes a batch from the replay, and changes six networks. The encoder, the classifier and
# G learn from one loss, which is equation (8) of the IBORM paper:
#
# $$L = J^{CE} + \lambda_1 J^{TD} + \lambda_2\, I(x; z) - \lambda_3\, I(z; u)$$
#
# | term | it asks that | weight | from lesson |
# |---|---|---|---|
# | cross-entropy | the classifier can name a teammate's action u from z | 1 | 7 |
# | TD loss | G's prediction meets the target y | λ1 = 10 | 3 and 5 |
# | I(x; z) | z says little about the behaviour x | λ2 = 0.001 | 6 and 7 |
# | I(z; u) | z says much about the teammate's action | λ3 = 0.1 | 6 and 7 |
#
# ![Four terms reach the encoder through z](../docs/lessons/diagram8.png)
#
# The other three networks are the two critics and the target network. An update has four stages.
#
# **1. The code and the target.** The encoder reads each teammate's behaviour from *after* the step,
# which shows the action u that it took *during* the step. The target is worked out once, as a
# constant.
#
# $$
# z = \tanh(\mathrm{encoder}(x^{t+1})) \qquad y = r + \gamma\, c \max_{a'}
# G_{\text{slow}}(\phi^{t+1}, z, a')
# $$
#
# **2. The critics' step.** A bound is only as good as its critic, so both critics first take a step
# on the present z. One pairs it with x, and the other with u as a one-hot. The gradient of the
# bound's second term is E[exp(T) ∇T] / E[exp T]. A small batch estimates that denominator badly,
# which biases the ratio. So MINE puts a moving average A in its place. Each critic descends this
# loss, in which A is a constant:
#
# $$A \leftarrow 0.99\, A + 0.01\, \mathbb{E}_{\text{shuffled}}[e^T]$$
#
# $$L_{\text{critic}} = \mathbb{E}_{\text{shuffled}}[e^{T - \ln A}] - \mathbb{E}_{\text{true}}[T]$$
#
# **3. The main step.** Now the critics stand still, and Adam moves the three learners down L. Each
# I is lesson 6's plain bound. So the encoder works *with* the critic of u, and *against* the critic
# of x. The TD loss has hindsight: φ is from before the step, and z from after it.
#
# $$
# J^{TD} = \mathrm{mean}\,(y - G(\phi^t, z, a^t))^2 \qquad J^{CE} = -\mathrm{mean} \ln p(u
# \mid z)
# $$
#
# **4. The target network** moves a share η = 0.01 of the way toward G.
#
# ## Predict
#
# The gradient of a sum is the sum of the gradients, so each term has its own pull on each network.
# Which of the four pull on the encoder? On the classifier? On G? Put the pulls on the encoder in
# order of size.
#
# ## The experiment
#
# Writing the update is this lesson's exercise. Here we take the library's apart. Train on
# navigation for a moment, and have the library write down one update, from which we take the batch.
# It has 32 rows, each with 2 teammates.

# %%
import os

import matplotlib.pyplot as plt
import numpy as np
from autograd import grad

import tinyiborm

SEED, QUICK = int(os.getenv("SEED", "0")), bool(os.getenv("QUICK"))
run = tinyiborm.train("iborm", seed=SEED, episodes=40 if QUICK else 600, hidden1=64, hidden2=64)
tinyiborm.export(run, run / "update.npz")
update = dict(np.load(run / "update.npz"))
batch = {key.removeprefix("batch/"): update[key] for key in update if key.startswith("batch/")}
for name in ("own", "action", "reward", "continues", "next_behaviour", "teammate_actions"):
    print(f"{name}: shape {batch[name].shape}")

# %% [markdown]
# In the code, φ is called `own`, c is `continues`, and G is `decision`. The trained method gives us
# the code z, the target y, and the terms of the loss, for any weights that we hand it.

# %%
iborm = tinyiborm.load(run)
y = iborm.td_target(batch, iborm.encode(iborm.params, batch["next_behaviour"]))
terms = {  # Each term's name in the library, and its weight.
    "cross-entropy": ("cross_entropy", 1),
    "λ1 × TD loss": ("td_loss", iborm.config.lambda1),
    "λ2 × I(x; z)": ("mi_observation", iborm.config.lambda2),
    "−λ3 × I(z; u)": ("mi_action", -iborm.config.lambda3),
}


def weighted(weights: dict, name: str, factor: float = 1) -> float:
    z = iborm.encode(weights, batch["next_behaviour"])
    return factor * iborm.loss(weights, batch, z, y)[name]


for name, weight in terms.values():
    print(f"{name}, times {weight:g}: {weighted(iborm.params, name, weight):.4f}")
print(f"the loss: {weighted(iborm.params, 'loss'):.4f}")

# %% [markdown]
# A term's size doesn't say how much it teaches. Its gradient does. So take each term's gradient
# alone, and measure its length for each network.

# %%
NETWORKS = ["encoder", "classifier", "decision"]
gradients = {label: grad(weighted)(iborm.params, *term) for label, term in terms.items()}
pulls = {
    label: np.array([np.linalg.norm(gradient[name]) for name in NETWORKS])
    for label, gradient in gradients.items()
}

figure, axis = plt.subplots(figsize=(8, 3.8), layout="constrained")
for place, (label, lengths) in enumerate(pulls.items()):
    places = np.arange(3) + 0.2 * (place - 1.5)
    axis.bar(places, lengths, 0.18, label=label, log=True)
    for at, length in zip(places, lengths, strict=True):
        axis.text(at, max(length, 1.1e-4), f"{length:.2g}", ha="center", va="bottom")
axis.set(ylabel="length of the gradient", ylim=(1e-4, 300))
axis.set_xticks(range(3), ["encoder", "classifier", "G"])
figure.legend(loc="outside lower center", ncols=4)
figure.savefig("lesson8.png")

# %% [markdown]
# SMADRON has only the first two terms. How far does IBORM's gradient for the encoder turn away from
# SMADRON's?

# %%
on_encoder = np.array([gradient["encoder"] for gradient in gradients.values()], float)
whole, smadron = on_encoder.sum(axis=0), on_encoder[:2].sum(axis=0)
angle = np.degrees(np.arccos(whole @ smadron / np.linalg.norm(whole) / np.linalg.norm(smadron)))
print(f"the angle between them is {angle:.2f} degrees")

# %% [markdown]
# ## What the picture shows
#
# G learns from the TD loss alone, and the classifier from the cross-entropy alone. Only the encoder
# hears all four terms, and not equally. The scale is logarithmic, and the term that is meant to
# compress is tiny beside the TD loss. With these λs, IBORM's gradient is very nearly SMADRON's.
# That is one batch of one run, but it fits lesson 7, where those λs changed next to nothing.

# %%
of_the_loss = grad(weighted)(iborm.params, "loss")["encoder"]
claims = {
    "the four gradients add up to that of the loss": np.allclose(whole, of_the_loss, atol=1e-3),
    "all four terms pull on the encoder, and one on each other network": (
        np.count_nonzero(list(pulls.values()), axis=0).tolist() == [4, 1, 1]
    ),
    "the compressing term's pull is under 1% of the TD loss's": (
        pulls["λ2 × I(x; z)"][0] < pulls["λ1 × TD loss"][0] / 100
    ),
    "IBORM's gradient for the encoder is within 5 degrees of SMADRON's": angle < 5,
}
for claim, holds in claims.items():
    print("holds:" if holds else "FAILS:", claim)
plt.show()

# %% [markdown]
# ## Discuss
#
# 1. Adam ignores the scale of a gradient. So what does λ1 change, and for which network?
# 2. What would go wrong if the critics also descended equation (8)?
# 3. The cross-entropy and −I(z; u) ask for much the same thing. Show that H(u) less the
#    cross-entropy is itself a lower bound on I(z; u).
#
# **Exercises:** `critic_loss` and `equation_8`, in [exercises.py](exercises/exercises.py). They
# complete your learner: [train.py](exercises/train.py) now trains IBORM with your functions.

# %% [markdown]
# # 6. One update, term by term
#
# **You have met every part of IBORM. How do they make one update, and which part does the work?**
#
# ## The idea
#
# An update takes a batch from the replay, and changes six networks. Three of them learn from one
# loss, the paper's equation (8):
#
# $$L = J^{CE} + \lambda_1 J^{TD} + \lambda_2\, I(x; z) - \lambda_3\, I(z; a)$$
#
# | term | it asks that | weight | from lesson |
# |---|---|---|---|
# | cross-entropy | the classifier can name a teammate's action a from z | 1 | 5 |
# | TD loss | G's prediction meets the target y | λ1 = 10 | 4 |
# | I(x; z) | z says little about the behaviour x | λ2 = 0.001 | 3 and 5 |
# | I(z; a) | z says much about the action | λ3 = 0.1 | 3 and 5 |
#
# ![Four terms reach the encoder through z](../docs/lessons/diagram6.png)
#
# The two critics have losses of their own, and the target network only follows G. We will build it
# all on one real batch, and compare each number with the library's.
#
# ## Predict
#
# A gradient is a sum over the terms, so each term has its own pull on each network. Which of the
# four pull on the encoder? On the classifier? On G? Put the pulls on the encoder in order of size.
#
# ## The experiment
#
# Train for a moment, then have the library write down one update: the batch, all that it knew
# before, and all that it computed. The batch has B = 32 rows, each with J = 2 teammates.

# %%
import os
import tempfile

import autograd.numpy as anp
import matplotlib.pyplot as plt
import numpy as np
from autograd import grad
from autograd.misc import flatten
from micro_iborm import adam_step, critic_scores, cross_entropy, dv_bound, g_values, mlp

import tinyiborm

SEED, QUICK = int(os.getenv("SEED", "0")), bool(os.getenv("QUICK"))
with tempfile.TemporaryDirectory() as folder:
    size = {"episodes": 40 if QUICK else 600, "hidden1": 64, "hidden2": 64}
    run = tinyiborm.train("iborm", f"{folder}/run", seed=SEED, **size)
    tinyiborm.export(run, f"{folder}/update.npz")
    library = dict(np.load(f"{folder}/update.npz"))


def part(prefix: str) -> dict:
    return {key.removeprefix(prefix): library[key] for key in library if key.startswith(prefix)}


def compare(name: str, ours: np.ndarray) -> None:
    agrees[name] = np.allclose(ours, library[name], rtol=1e-4, atol=1e-5)
    shown = f"{ours:.4f}" if np.ndim(ours) == 0 else f"shape {ours.shape}"
    print(f"{name}: {shown},", "as in the library" if agrees[name] else "NOT as in the library")


batch, setting, agrees = part("batch/"), part("setting/"), {}
LEARNERS, CRITICS = ["encoder", "classifier", "decision"], ["critic_observation", "critic_action"]
networks = {name: part(f"before/{name}/") for name in [*LEARNERS, *CRITICS, "target"]}

# %% [markdown]
# ### The code and the target
#
# The encoder reads each teammate's behaviour x from *after* the step, which shows the action that
# it took *during* the step. The target y is computed once, outside any `grad`, so it is a constant.
# c is 0 after a termination, and 1 otherwise.
#
# $$
# z = \tanh(\mathrm{ENC}(x^{t+1})) \qquad y = r + \gamma\, c \max_a
# G_{\text{slow}}(\phi^{t+1}, z, a)
# $$

# %%
x, actions = batch["next_behaviour"], np.eye(3)[batch["teammate_actions"]]  # one-hot


def code(nets: dict) -> np.ndarray:
    return anp.tanh(mlp(nets["encoder"], x))


z = code(networks)
best_next = g_values(networks["target"], batch["next_own"], z).max(axis=1)
y = batch["reward"] + setting["gamma"] * batch["continues"] * best_next
compare("value/z", z)
compare("value/td_target", y)

# %% [markdown]
# ### The TD loss and the cross-entropy
#
# The TD loss is the paper's equation (7). It has hindsight: φ is from before the step, and z from
# after it. With these two terms alone, the method is SMADRON.
#
# $$
# J^{TD} = \mathrm{mean}\,(y - G(\phi^t, z, a^t))^2 \qquad J^{CE} = -\mathrm{mean} \ln p(a
# \mid z)
# $$


# %%
def td_loss(nets: dict) -> float:
    values = g_values(nets["decision"], batch["own"], code(nets))  # (B, actions)
    return anp.mean((y - values[np.arange(len(y)), batch["action"]]) ** 2)


def naming_loss(nets: dict) -> float:
    return cross_entropy(mlp(nets["classifier"], code(nets)), actions)


compare("value/td_loss", td_loss(networks))
compare("value/cross_entropy", naming_loss(networks))

# %% [markdown]
# ### The critics' step
#
# A bound is only as good as its critic, so both critics first take a step on the present z. The
# gradient of the bound's second term is E[exp(T) ∇T] / E[exp T]. A small batch estimates that
# denominator badly, which biases the ratio. So MINE puts a moving average A in its place. Each
# critic descends this loss, in which A is a constant:
#
# $$A \leftarrow 0.99\, A + 0.01\, \mathbb{E}_{\text{shuffled}}[e^T]$$
#
# $$L_{\text{critic}} = \mathbb{E}_{\text{shuffled}}[e^{T - \ln A}] - \mathbb{E}_{\text{true}}[T]$$


# %%
def descend(name: str, gradients: dict, rate: float) -> None:
    """One step of Adam, from the averages that the library had reached."""
    m, v, t = part(f"adam_m/{name}/"), part(f"adam_v/{name}/"), library[f"adam_steps/{name}"] + 1
    for key, weights in networks[name].items():
        networks[name][key] = adam_step(weights, gradients[key], m[key], v[key], t, rate)[0]
    compare(f"after/{name}/w1", networks[name]["w1"])


def critic_loss(critic: dict, other: np.ndarray, log_average: float) -> float:
    joint, shuffled = critic_scores(critic, other, z)
    return anp.mean(anp.exp(shuffled - log_average)) - anp.mean(joint)


for name, other in zip(CRITICS, (x, actions), strict=True):
    latest = np.exp(critic_scores(networks[name], other, z)[1]).mean()
    average = 0.99 * np.exp(library[f"log_average/{name}"]) + 0.01 * latest
    gradients = grad(critic_loss)(networks[name], other, np.log(average))
    descend(name, gradients, setting["mine_learning_rate"])

# %% [markdown]
# ### The information terms, and their sum with the others
#
# Now the critics stand still, and the encoder moves. It works *with* the critic of the action, and
# *against* the critic of the behaviour.


# %%
def about_x(nets: dict) -> float:
    return dv_bound(*critic_scores(networks["critic_observation"], x, code(nets)))


def about_a(nets: dict) -> float:
    return dv_bound(*critic_scores(networks["critic_action"], actions, code(nets)))


terms = {
    "cross-entropy": naming_loss,
    "λ1 × TD loss": lambda nets: setting["lambda1"] * td_loss(nets),
    "λ2 × I(x; z)": lambda nets: setting["lambda2"] * about_x(nets),
    "−λ3 × I(z; a)": lambda nets: -setting["lambda3"] * about_a(nets),
}


def equation_8(nets: dict) -> float:
    return sum(term(nets) for term in terms.values())


compare("value/mi_observation", about_x(networks))
compare("value/mi_action", about_a(networks))
compare("value/loss", equation_8(networks))

# %% [markdown]
# ### Who pulls on what
#
# Before the step, take each term's gradient alone, and measure its length for each network.

# %%
learners = {name: networks[name] for name in LEARNERS}
pulls = {}
for label, term in terms.items():
    gradients = grad(term)(learners)
    pulls[label] = np.array([np.linalg.norm(flatten(gradients[name])[0]) for name in LEARNERS])

figure, axis = plt.subplots(figsize=(8, 3.8), layout="constrained")
for place, (label, lengths) in enumerate(pulls.items()):
    places = np.arange(3) + 0.2 * (place - 1.5)
    axis.bar(places, lengths, 0.18, label=label, log=True)
    for at, length in zip(places, lengths, strict=True):
        axis.text(at, max(length, 1.1e-4), f"{length:.2g}", ha="center", va="bottom")
axis.set(ylabel="length of the gradient", ylim=(1e-4, 300))
axis.set_xticks(range(3), ["encoder", "classifier", "G"])
figure.legend(loc="outside lower center", ncols=4)
figure.savefig("lesson6.png")

# %% [markdown]
# ### The step
#
# Adam moves the three learners. Then the slow copy of G moves a share η = 0.01 of the way toward G.

# %%
gradients = grad(equation_8)(learners)
compare("grad/encoder/w1", gradients["encoder"]["w1"])
for name in LEARNERS:
    descend(name, gradients[name], setting["learning_rate"])
for key, slow in networks["target"].items():
    networks["target"][key] = slow + setting["target_rate"] * (networks["decision"][key] - slow)
compare("after/target/w1", networks["target"]["w1"])

# %% [markdown]
# ## What the picture shows
#
# G learns from the TD loss alone, and the classifier from the cross-entropy alone. Only the encoder
# hears all four terms, and not equally: the scale is logarithmic, and the term that is meant to
# compress is a whisper beside the TD loss. With the paper's λs, IBORM's gradient is very nearly
# SMADRON's. That is one batch of one run, but it fits the scores of lesson 5.
#
# You can now read [micro_iborm.py](micro_iborm.py) from top to bottom. It is this update in a loop.

# %%
on_encoder = {label: lengths[0] for label, lengths in pulls.items()}
claims = {
    "the update built here is the library's": all(agrees.values()),
    "all four terms pull on the encoder": min(on_encoder.values()) > 0,
    "the compressing term's pull is under 1% of the TD loss's": (
        on_encoder["λ2 × I(x; z)"] < on_encoder["λ1 × TD loss"] / 100
    ),
}
for claim, holds in claims.items():
    print("holds:" if holds else "FAILS:", claim)
plt.show()

# %% [markdown]
# ## Discuss
#
# 1. Adam ignores the scale of a gradient. So what does λ1 change, and for which network?
# 2. What would go wrong if the critics also descended equation (8)?
# 3. The cross-entropy and −I(z; a) ask for much the same thing. Show that H(a) less the
#    cross-entropy is itself a lower bound on I(z; a).
#
# **Exercises:** `critic_loss` and `equation_8`, in [exercises.py](exercises/exercises.py). They
# complete your learner: `python examples/exercises/train.py` now trains IBORM with your functions.

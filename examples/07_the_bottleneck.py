# %% [markdown]
# # 7. The information bottleneck
#
# **Watching a partner shows me what it does, and also who it is. Which of the two will I learn?**
#
# ## The idea
#
# In *levers*, you and a partner each pull one of five levers, twenty times. The return is the share
# of rounds in which you pulled the same one. The partner has a hidden favourite. Half the time it
# pulls that, and otherwise any of the five, so it pulls its favourite in 60% of rounds.
#
# Its behaviour x is 13 numbers. Five are the one-hot of its last pull u, blurred by a little noise.
# Eight are its *look*: random numbers that never change, and that say nothing of its favourite to
# someone who hasn't met it.
#
# ![What the partner does and who it is both reach x](../docs/lessons/diagram7.png)
#
# A learner trains with twenty partners, its *acquaintances*. We test it with them, and with new
# partners. Our Q-learners have no memory, so three returns are worth knowing:
#
# | pull | return |
# |---|---|
# | any lever | 0.20 |
# | what the partner has just pulled | 0.39 |
# | its favourite, if you know who it is | 0.60 |
#
# We built this task to show one effect. Lesson 9 has a task that wasn't built for it.
#
# ## Predict
#
# Lesson 5's SMADQN hands x to G as it is. What will it score with its acquaintances? And with new
# partners, whose last pull it sees just as well?
#
# ## The experiment
#
# ### Watch it memorise

# %%
import os

import matplotlib.pyplot as plt
import numpy as np

import tinyiborm

SEED, QUICK = int(os.getenv("SEED", "0")), bool(os.getenv("QUICK"))
SEEDS = [3 * SEED] if QUICK else range(3 * SEED, 3 * SEED + 3)
known, new = {}, {}  # A learner's returns for each seed, with acquaintances and with new partners.


def try_out(name: str, algo: str, **settings) -> None:
    known[name], new[name] = [], []
    for seed in SEEDS:
        steps = 3000 if QUICK else 50_000
        run = tinyiborm.train(algo, env="levers", steps=steps, seed=seed, **settings)
        scores = tinyiborm.evaluate(run)
        known[name].append(scores["acquaintances_return"])
        new[name].append(scores["team_return"])
    print(
        f"{name}: {np.mean(known[name]):.2f} with acquaintances, {np.mean(new[name]):.2f} with new"
    )


try_out("raw x", "smadqn")

# %% [markdown]
# It is perfect with its acquaintances, and no better than chance with anybody else. Nothing went
# wrong in training: a look pays 0.60 and a last pull only 0.39, so rewards teach it the looks.
# To read what a partner does, it has to be kept from seeing who the partner is.
#
# ### First idea: a summary
#
# Let a small network, the *encoder*, turn x into four numbers z, the *code*, and show G only those.
# Its last step is tanh, which squeezes each number into the range −1 to 1.
#
# What should teach the encoder? **SMADRON**, after the opponent network DRON of He and others
# (2016), adds a *classifier*: a network that has to name the last pull u from z alone. In training
# we know the true u. The classifier's outputs l, called *logits*, become probabilities through the
# *softmax*, and its loss is the *cross-entropy*, its mean surprise at the truth:
#
# $$p(u \mid z) = \frac{e^{l_u}}{\sum_k e^{l_k}} \qquad J^{CE} = -\mathrm{mean} \ln p(u \mid z)$$
#
# So ln p is the true action's logit less the log-sum-exp of all the logits. Work that out as in
# lesson 6, and give each row of a batch its own largest score m.
#
# The encoder learns from this and from the TD loss, in the sum J^CE + λ1 J^TD. The *weight* λ1 is a
# number that we choose: the larger it is, the more the rewards have to say. Will a code help?

# %%
try_out("a code", "smadron", code_size=4, lambda1=10.0)

# %% [markdown]
# Hardly. The code has to keep u, but nothing tells it to leave the look out, and the rewards ask
# for the look.
#
# ### Second idea: a charge for information
#
# **IBORM** (Jin, Wei, Yuan and Zhang, 2021) stands for *information-bottleneck-based other agents'
# behaviour representation learning for multi-agent reinforcement learning*. It adds the
# *information bottleneck* of Tishby, Pereira and Bialek (1999): say as little as possible about x,
# and as much as possible about u. It measures each with one of lesson 6's critics, and gives them
# the weights λ2 and λ3.
#
# $$L = J^{CE} + \lambda_1 J^{TD} + \lambda_2\, I(x; z) - \lambda_3\, I(z; u)$$
#
# We try the paper's weights, and then some that favour the bottleneck over the rewards. Those turn
# λ1 down too, so we add a *control*: a learner that has the same λ1, and no bottleneck.

# %%
try_out("the paper's weights", "iborm", code_size=4, lambda1=10.0, lambda2=0.001, lambda3=0.1)
try_out("a strong bottleneck", "iborm", code_size=4, lambda1=0.01, lambda2=0.1, lambda3=1.0)
try_out("control: no bottleneck", "smadron", code_size=4, lambda1=0.01)

# %% [markdown]
# The paper's weights are too weak here. The strong bottleneck works. But the control gets most of
# the way too, and without it we would have given the information terms all the credit. The larger
# part of the gain comes from keeping the rewards away from a narrow code.
#
# ### Third idea: go straight to the optimum
#
# What is the least that a code can say about x, and still say all that x says about u? It is the
# list of probabilities p(u | x), the *belief*. Two behaviours that give the same belief differ only
# in what doesn't matter. And the classifier already computes it. So **`iborm-belief`**, our
# extension, shows G the classifier's probabilities in place of z, and lets no reward train them.
# It needs no critics, and no weights.

# %%
try_out("a belief", "iborm-belief")

figure, axes = plt.subplots(1, 2, figsize=(10, 3.4), sharey=True, layout="constrained")
panels = {"return with its acquaintances": known, "return with new partners": new}
for axis, (label, returns) in zip(axes, panels.items(), strict=True):
    axis.barh(list(returns), [np.mean(seeds) for seeds in returns.values()], color="C0", alpha=0.5)
    axis.plot(list(returns.values()), list(returns), "k.")
    for ceiling in (0.2, 0.39, 0.6):
        axis.axvline(ceiling, color="0.4", linestyle=":")
    axis.set(xlabel=label, xlim=(0, 0.65), xticks=[0, 0.2, 0.39, 0.6])
axes[0].invert_yaxis()
figure.savefig("lesson7.png")

# %% [markdown]
# ## What the picture shows
#
# Each dot is a seed, and the dotted lines are the three returns of the table.
#
# 1. **The best learners in training are the worst with strangers.** The left panel alone would
#    have told us to throw the bottleneck away.
# 2. **A belief scores the same in both panels**, and about all that a learner without memory can
#    with a stranger. It has given up 0.2 with its acquaintances, to gain as much with all others.
# 3. **IBORM's idea is right here, and its critics are a roundabout way to it.**
#
# [The full study](../docs/reading.md) has ten seeds, tunes every learner, adds memory, and shows
# where beliefs stop working.

# %%
with_known, with_new = ({name: np.mean(r) for name, r in each.items()} for each in (known, new))
claims = {
    "raw x scores over 0.55 with acquaintances, and under 0.25 with new partners": (
        with_known["raw x"] > 0.55 and with_new["raw x"] < 0.25
    ),
    "a code hardly helps, with or without the paper's weights": (
        max(with_new["a code"], with_new["the paper's weights"]) < 0.27
    ),
    "a strong bottleneck scores over 0.3 with new partners": with_new["a strong bottleneck"] > 0.3,
    "so does the control": with_new["control: no bottleneck"] > 0.3,
    "a belief scores within 0.02 of 0.39": with_new["a belief"] > 0.37,
    "and within 0.02 of what it scores with acquaintances": (
        abs(with_known["a belief"] - with_new["a belief"]) < 0.02
    ),
}
for claim, holds in claims.items():
    print("holds:" if holds else "FAILS:", claim)
plt.show()

# %% [markdown]
# ## Discuss
#
# 1. Work out the 0.39. The first round has no last pull to copy.
# 2. Would SMADQN learn to read pulls if it had more acquaintances? Try `acquaintances=1000`.
# 3. With `blur=1.0`, the five numbers say little about the last pull. What else in x helps the
#    classifier to name it? Predict what a belief then scores with new partners, and try it.
#
# **Exercises:** `encode` and `cross_entropy`, in [exercises.py](exercises/exercises.py).

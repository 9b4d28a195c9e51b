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
# Later a network will sum x up in four numbers, and we will draw each summary as a point. Will the
# points gather in twenty clusters, one for each partner, or in five, one for each lever?
#
# ## The experiment
#
# ### Watch it memorise

# %%
import copy
import os

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.animation import FuncAnimation

import tinyiborm

SEED, QUICK = int(os.getenv("SEED", "0")), bool(os.getenv("QUICK"))
SEEDS = [3 * SEED] if QUICK else range(3 * SEED, 3 * SEED + 3)
shared = {"env": "levers", "steps": 3000 if QUICK else 50_000}
known, new = {}, {}  # A learner's returns for each seed, with acquaintances and with new partners.
runs, weights = {}, {}  # Its first seed's run, and that run's weights all through training.


def try_out(name: str, algo: str, **settings) -> None:
    known[name], new[name], weights[name] = [], [], []

    def keep_weights(method, row) -> None:
        if method.config.seed == SEEDS[0]:
            weights[name].append((method.done, copy.deepcopy(method.params)))

    for seed in SEEDS:
        run = tinyiborm.train(algo, seed=seed, watch=keep_weights, **shared, **settings)
        runs.setdefault(name, run)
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
# Papers call z a *latent code*. The encoder's last step is tanh, which squeezes each number into
# the range −1 to 1.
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
# We try the paper's weights, and then some that favour the bottleneck over the rewards.

# %%
try_out("the paper's weights", "iborm", code_size=4, lambda1=10.0, lambda2=0.001, lambda3=0.1)
try_out("a strong bottleneck", "iborm", code_size=4, lambda1=0.01, lambda2=0.1, lambda3=1.0)

# %% [markdown]
# ### Look at the code
#
# Only the second of these learners gets along with strangers. To see why, we collect 1,000
# behaviours of the acquaintances, and draw the code of each as a point. A code has four numbers and
# a page has two, so we draw the codes' shadow on a plane. Of 500 random planes, we take the one on
# which the points hide each other least. That choice makes no use of the colours.
#
# We colour the same points twice: by the partner, and by the lever that it has just pulled. To put
# a number on a colouring, replace each code by the mean code of its colour. The share of the codes'
# variance that is left is the share that the colouring *explains*.

# %%
levers = tinyiborm.load(runs["raw x"]).task
levers.reset(np.random.default_rng(SEED), 1000)
pulled = levers.step(np.zeros((1000, 1), int)).teammate_actions[:, 0, 0]
x = levers.observe().behaviour[:, 0, 0]
_, partner = np.unique(x[:, 5], return_inverse=True)  # One number of the look tells them apart.
colourings = {"partner": (partner, "tab20"), "lever pulled": (pulled, "Dark2")}
compared = {
    name: tinyiborm.load(runs[name]) for name in ("the paper's weights", "a strong bottleneck")
}


def explained(z: np.ndarray, labels: np.ndarray) -> float:
    means = np.array([z[labels == label].mean(axis=0) for label in labels])
    return means.var(axis=0).sum() / z.var(axis=0).sum()


def clearest_plane(z: np.ndarray) -> np.ndarray:
    """(4, 2) directions. The logarithm punishes a plane on which distant codes fall together."""
    planes = np.linalg.qr(np.random.default_rng(0).normal(size=(500, 4, 2))).Q
    gaps = np.linalg.norm(np.diff(z, axis=0) @ planes, axis=2)  # between each code and the next
    return planes[np.log(gaps + 0.1).mean(axis=1).argmax()]


def draw_codes(axes: np.ndarray, moment: int) -> None:
    """A row for each learner. At every moment, the plane is the one that suits its last code."""
    for row, (name, learner) in zip(axes, compared.items(), strict=True):
        steps, params = weights[name][moment]
        z = learner.encode(params, x)
        points = z @ clearest_plane(learner.encode(learner.params, x))
        for axis, (by, (labels, colours)) in zip(row, colourings.items(), strict=True):
            axis.clear()
            axis.scatter(*points.T, c=plt.get_cmap(colours)(labels), s=12, linewidths=0)
            axis.set_title(f"by {by}: explains {explained(z, labels):.0%}")
            axis.set(xlim=(-2.15, 2.15), ylim=(-2.15, 2.15), xticks=[], yticks=[])
        row[0].set_ylabel(name, size=13)
    axes[0, 0].figure.suptitle(f"The latent code z after {steps:,} steps, coloured in two ways")


figure, axes = plt.subplots(2, 2, figsize=(7.5, 7), layout="constrained")
draw_codes(axes, moment=-1)
figure.savefig("lesson7-code.png")

# %% [markdown]
# With the paper's weights, a cluster is a partner, and the levers are mixed within it. The code
# says *who*. A stranger's code lands wherever its look happens to send it, and G takes the stranger
# for someone else. With a strong bottleneck, a cluster is a lever, and the partners are mixed
# within it. The code says *what*, and that means the same for a stranger.
#
# Now watch the clusters form. Both encoders begin with random weights, and a random code is already
# mostly about the partner, since the look is most of what varies in x. The paper's weights sharpen
# those clusters. The strong bottleneck has to dissolve them, and build others.

# %%
screen, panels = plt.subplots(2, 2, figsize=(7.5, 7), dpi=70, layout="constrained")
recorded = len(weights["a strong bottleneck"])
moments = np.unique(np.geomspace(1, recorded, 2 if QUICK else 24).round().astype(int) - 1)
film = FuncAnimation(
    screen, lambda moment: draw_codes(panels, moment), [*moments, -1], interval=400
)
film.save("lesson7-code.gif", writer="pillow")
plt.close(screen)
plt.rcParams["animation.html"] = "jshtml"  # With this, a notebook plays the film.
film  # noqa: B018

# %% [markdown]
# ### Which change did it?
#
# The strong bottleneck's weights also turned λ1 down. So we add a *control*: a learner with the
# same λ1 and the same four numbers, but without the two information terms.

# %%
try_out("control: no information terms", "smadron", code_size=4, lambda1=0.01)

# %% [markdown]
# The control gets most of the way, and without it we would have given the information terms all the
# credit. A code of four numbers is a bottleneck too. The larger part of the gain comes from keeping
# the rewards away from that narrow code.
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
# ### Be the stranger
#
# Set `PLAY = True`, and pull the levers yourself. After each round, the learner shows its belief
# about your pull. What is its rule? Then play with `runs["raw x"]`. Does it notice what you do?

# %%
PLAY = False
if PLAY:
    tinyiborm.play(runs["a belief"])

# %% [markdown]
# ## What the picture shows
#
# In the bar chart, each dot is a seed, and the dotted lines are the three returns of the table.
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
shares = {
    (name, by): explained(learner.encode(learner.params, x), labels)
    for name, learner in compared.items()
    for by, (labels, _) in colourings.items()
}
first_code = compared["a strong bottleneck"].encode(weights["a strong bottleneck"][0][1], x)
claims = {
    "raw x scores over 0.55 with acquaintances, and under 0.25 with new partners": (
        with_known["raw x"] > 0.55 and with_new["raw x"] < 0.25
    ),
    "a code hardly helps, with or without the paper's weights": (
        max(with_new["a code"], with_new["the paper's weights"]) < 0.27
    ),
    "with the paper's weights, the partner explains over 80% of the code's variance": (
        shares["the paper's weights", "partner"] > 0.8
    ),
    "with a strong bottleneck, the lever does": shares["a strong bottleneck", "lever pulled"] > 0.8,
    "though at first the partner explains most of it": explained(first_code, partner) > 0.5,
    "a strong bottleneck scores over 0.3 with new partners": with_new["a strong bottleneck"] > 0.3,
    "so does the control": with_new["control: no information terms"] > 0.3,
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
# 4. With a strong bottleneck, the partner still explains some of the code's variance. Does that
#    show that the look gets through?
#
# **Exercises:** `encode` and `cross_entropy`, in [exercises.py](exercises/exercises.py).

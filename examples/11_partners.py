# %% [markdown]
# # 11. Playing with partners
#
# **A team that trained together scores well. Does a member still, beside someone that it has never
# met?**
#
# ## The idea
#
# So far, nearly every agent has trained with copies of itself, which is called *self-play*, and has
# been tested the same way. Lesson 4 warned that such a team may win by a convention. A robot that
# is to work with people, or with another maker's robots, can't count on one.
#
# So let one learner take one *seat* in the team, and give the other to a *partner*, a policy that
# doesn't learn. Scoring every policy with every other is called *cross-play*. Its results form a
# matrix, whose diagonal has the scores of self-play.
#
# Our task is foraging on a board of 7 by 7, where each of the three foods takes both players. They
# must therefore agree on which comes next. There are six scripts, which each take the foods in an
# order of their own: from the `top`, `bottom`, `left` or `right`, or beginning with the `nearest`
# to where they started, or the `farthest`.
#
# One cure for a convention is to train with varied partners. Each episode then draws one of three
# scripts, and the learner isn't told which. The test uses the other three. Those *unseen* partners
# are to a team what lesson 2's test data is to a fit.
#
# ![Training and test have different partners](../docs/lessons/diagram11.png)
#
# ### Reading a partner by Bayes' rule
#
# To follow a partner, it should help to see how it has been moving. If we knew each kind of
# partner's habits, we could work out exactly what a move tells us. Let p(k) be the chance of kind k
# before we see anything, which is called the *prior*. Let p(u | k) be the chance that this kind
# takes action u. The chance of both, that the kind is k and the action u, is p(k) p(u | k). Once we
# have seen u, only the cases with that action are left, so we scale their chances to sum to 1. That
# is *Bayes' rule*, and its result is the *posterior*, or our *belief*:
#
# $$p(k \mid u) = \frac{p(k)\, p(u \mid k)}{\sum_j p(j)\, p(u \mid j)}$$
#
# Say that one partner in four is a `top`, which steps up 9 times in 10. The others are `bottom`s,
# which do so 1 time in 10. We see a step up:
#
# | kind | prior | chance of a step up | their product | posterior |
# |---|---|---|---|---|
# | `top` | 0.25 | 0.9 | 0.225 | 0.225 / 0.3 = 0.75 |
# | `bottom` | 0.75 | 0.1 | 0.075 | 0.075 / 0.3 = 0.25 |
#
# If a partner draws each action anew, the posterior serves as the prior for the next step. A second
# step up gives 0.675 against 0.025, so `top` now has a chance of 0.96. Evidence adds up, which
# takes a memory.
#
# ### Three learners
#
# Our learners aren't told any habits, and have to learn what a move means. Blind DQN
# sees only where its partner stands. IBORM also has its code of the partner's last move. The simple
# rival is DQN with lesson 10's history, which just sees its last two observations.
#
# ## Predict
#
# Two DQN teams train by self-play, and each collects nearly all the food. What will one of their
# players collect with the other team's? And with a script? Then rank the three learners that train
# with scripts.
#
# ## The experiment
#
# First see what can go wrong. `top` and `bottom` each collect nearly everything beside a copy of
# themselves. Here they play together.

# %%
import os

import matplotlib.pyplot as plt
import numpy as np
import yours

import tinyiborm
from tinyiborm.envs.foraging.rules import LOAD, MOVES
from tinyiborm.envs.foraging.scripts import SCRIPTS

SEED, QUICK = int(os.getenv("SEED", "0")), bool(os.getenv("QUICK"))
shared = {"env": "foraging-7x7-2p-3f-coop", "steps": 2500 if QUICK else 400_000}
TRAINING, UNSEEN = ["top", "left", "nearest"], ["bottom", "right", "farthest"]
EPISODES = 2 if QUICK else 300

tinyiborm.render("top", "lesson11-waiting.gif", env=shared["env"], partners=["bottom"], seed=1)

# %% [markdown]
# Each player walks to the food that its own convention puts first, and waits there for the other
# until time runs out. Do learners fall into the same trap? Train two teams by self-play, and score
# every pair.

# %%
teams = [tinyiborm.train("dqn", seed=2 * SEED + number, **shared) for number in range(2)]
pairs = tinyiborm.crossplay([*teams, *UNSEEN], episodes=EPISODES)
matrix = np.reshape([pair["score"] for pair in pairs], (5, 5))

names = ["DQN, one seed", "DQN, another", *UNSEEN]
figure, axis = plt.subplots(figsize=(5.5, 4.8), layout="constrained")
axis.imshow(matrix, vmin=0, vmax=1, cmap="Blues")
for (row, column), score in np.ndenumerate(matrix):
    colour = "white" if score > 0.6 else "black"
    axis.text(column, row, f"{score:.2f}", ha="center", va="center", color=colour)
axis.set_xticks(range(5), names, rotation=30, ha="right")
axis.set_yticks(range(5), names)
axis.set_title("the share of the food that a pair collects")
figure.savefig("lesson11-crossplay.png")

# %% [markdown]
# ### Could the partner have been read?
#
# Let your exercise `belief` watch `bottom`, without being told its convention. The three kinds are
# "heading for the first food", "for the second" and "for the third". For their habits we assume
# that a player mostly steps closer to its food, or loads when it is beside the food. Those chances
# depend on where the player stands, so we work them out anew for each move.
#
# This cell draws its picture once you have solved `belief`. No other cell needs it.


# %%
def habits_of(player: np.ndarray, foods: np.ndarray) -> np.ndarray:
    """For each food, the chance of each action if the player is heading there."""
    after = abs(foods[:, None, :2] - player[:2] - MOVES).sum(axis=2)  # the distance after an action
    now = after[:, :1]  # Action 0 is to wait.
    sensible = np.where(now == 1, np.arange(6) == LOAD, after < now)
    return 0.9 * sensible / sensible.sum(axis=1, keepdims=True) + 0.1 / 6


if mine := yours.answers("belief"):
    task = tinyiborm.load(teams[0]).task
    task.reset(np.random.default_rng(SEED), EPISODES)
    beliefs = [np.full((EPISODES, 3), 1 / 3)]
    for _ in range(8):
        actions = SCRIPTS["bottom"](task) * [1, 0]  # The second player only waits and watches.
        habits = map(habits_of, task.players[:, 0], task.foods)
        beliefs.append(
            np.array(list(map(mine.belief, beliefs[-1], habits, actions[:, :1].tolist())))
        )
        task.step(actions)
    in_truth = np.array(beliefs)[:, :, -1]  # Foods are listed from the top, so it wants the last.

    figure, axis = plt.subplots(figsize=(6, 3.2), layout="constrained")
    axis.plot(in_truth[:, :20], color="0.8")
    axis.plot(in_truth.mean(axis=1), "o-", label="mean (grey: twenty episodes)")
    axis.set(xlabel="moves seen", ylabel="belief in the partner's true goal", ylim=(0, 1.02))
    axis.legend(loc="lower right")
    figure.savefig("lesson11-bayes.png")

# %% [markdown]
# A few moves give the goal away, so there is something to read. Can a learner find that out for
# itself? Train with the first three scripts, and test with the three of the matrix.

# %%
learners = {
    "blind DQN": {"algo": "dqn"},
    "IBORM": {"algo": "iborm"},
    "DQN with history": {"algo": "dqn", "history": 2},
}
runs, unseen = {}, {"self-play DQN": matrix[:2, 2:].mean()}
for name, settings in learners.items():
    runs[name] = tinyiborm.train(partners=TRAINING, seed=SEED, **shared, **settings)
    unseen[name] = tinyiborm.evaluate(runs[name], partners=UNSEEN, episodes=EPISODES)["team_return"]

figure, axis = plt.subplots(figsize=(7, 2.6), layout="constrained")
bars = axis.barh(list(unseen), list(unseen.values()), color=["0.7", "C0", "C0", "C0"])
axis.bar_label(bars, fmt="%.2f", padding=3)
axis.set(xlim=(0, 1.05), xlabel="share of the food, with the unseen scripts")
axis.invert_yaxis()
figure.savefig("lesson11.png")
for name, score in unseen.items():
    print(f"{name}: {score:.2f} with the unseen scripts")

# %% [markdown]
# A mean can hide a partner that the learner can't play with. In a notebook, `evaluate` shows a row
# for each.

# %%
tinyiborm.evaluate(runs["IBORM"], partners=TRAINING + UNSEEN, episodes=EPISODES)

# %% [markdown]
# ### Be the stranger
#
# Set `PLAY = True`, and type your moves. IBORM shows what it believes that you have just done. Lead
# it to a far food, and then change your mind. Then try the same with `teams[0]`, from self-play.

# %%
PLAY = False
if PLAY:
    tinyiborm.play(runs["IBORM"], seed=SEED)

# %% [markdown]
# ## What the picture shows
#
# The matrix is dark on its diagonal: a policy gets along with a copy of itself. Only `farthest`
# doesn't, since two copies start in different places, and so choose different foods. Beside a
# script, a DQN player loses most of its score. The two DQN teams do get along with each other, so
# they have found much the same convention. That is likely because the observation lists the food
# that is nearest to the team first. Testing with other seeds alone would have missed the problem.
#
# Training with varied partners wins back most of the loss, even for the blind learner. Seeing the
# partner's moves adds a little more. This is the job that IBORM was made for, and it does lead the
# blind learner. But plain DQN with a short history does better still, with no encoder and
# no critics.
#
# These are single short runs, so trust the large gap more than the small ones.
# [The full study](../docs/new-partners.md) has several seeds, and PPO too. Can you build a better
# teammate than these? That is [the contest](../docs/lessons/contest.md).

# %%
claims = {
    "all but farthest collect over 0.85 with themselves": matrix.diagonal()[:4].min() > 0.85,
    "self-play DQN collects under 0.5 with the scripts": unseen["self-play DQN"] < 0.5,
    "the two DQN teams collect over 0.85 with each other": matrix[:2, :2].min() > 0.85,
    "training with other scripts adds over 0.3": (
        unseen["blind DQN"] > unseen["self-play DQN"] + 0.3
    ),
    "IBORM leads blind DQN, and DQN with history leads IBORM": (
        unseen["blind DQN"] < unseen["IBORM"] < unseen["DQN with history"]
    ),
}
if mine:
    claims["after five moves, the mean belief in the true goal is over 0.8"] = (
        in_truth[5].mean() > 0.8
    )
for claim, holds in claims.items():
    print("holds:" if holds else "FAILS:", claim)
plt.show()

# %% [markdown]
# ## Discuss
#
# 1. A paper reports only the diagonal of its matrix. Does a high score there show that its agents
#    can read a teammate?
# 2. Our unseen scripts are close relatives of the training scripts. What does the test show, and
#    what would you add before the learner plays with a person?
# 3. Two players can block each other for a whole episode. Perhaps a history only helps the learner
#    to notice that it is stuck. What control would tell that from reading a partner?
#
# **Exercise:** `belief`, in [exercises.py](exercises/exercises.py). Then run this lesson's cell
# on Bayes' rule again.

# %% [markdown]
# # 4. Hindsight
#
# **My reward depends on what my teammates do at the same moment, which I only see afterwards. Can I
# learn from it anyway, and when does that backfire?**
#
# ## The idea
#
# ### Q-learning with a network
#
# Let φ be what an agent sees. A network gives Q(φ, a) for every action a, and is moved toward the
# target that you know from the table. The squared gap between the two is the *TD loss*.
#
# $$
# y = r + \gamma\, c \max_a Q_{\text{slow}}(\phi^{t+1}, a) \qquad J^{TD} =
# \mathrm{mean}\,(y - Q(\phi^t, a^t))^2
# $$
#
# Two things keep that stable. Recent steps are kept in a *replay*, and each batch is drawn from it
# at random, since steps in a row are too much alike. And y comes from a *target network*, a copy of
# Q that follows it slowly, so that Q doesn't chase its own changes. All our agents share one
# network and one replay, but each acts on its own view.
#
# ### Two ways for an episode to end
#
# The flag c says whether anything follows. After a success or a collision nothing does. That is
# *termination*, and c = 0. A timeout is *truncation*: the world would have gone on, and we only
# stopped watching. The agent sees no clock, so that state is worth as much as any other like it,
# and c = 1. Mixing up the two is a classic bug. Here is its cost, for a table of one state that
# pays 1 a step for ever, so that its true value is 1 / (1 − γ) = 10.

# %%
import os
import tempfile

import matplotlib.pyplot as plt
import numpy as np

import tinyiborm
from tinyiborm.envs.protocol import Rollout

SEED, QUICK = int(os.getenv("SEED", "0")), bool(os.getenv("QUICK"))

value = {}
for c_at_timeout in (1, 0):
    q = 0.0
    for step in range(1, 20_000):
        c = c_at_timeout if step % 10 == 0 else 1  # a time limit of 10 steps
        q += 0.01 * (1 + 0.9 * c * q - q)
    value[c_at_timeout] = q
    print(f"with c = {c_at_timeout} at a timeout, the value learned is {q:.1f}")

# %% [markdown]
# ### Teammates
#
# To a learner that ignores its teammates, their picks are noise in its reward, and noise that
# shifts as they learn. But a move gives a pick away. Let zᵗ describe how the teammates moved
# between steps t − 1 and t. It comes from a small network, which lesson 5 opens. A Q-function that
# is also given z is called G.
#
# ![A timeline of steps t and t + 1](../docs/lessons/diagram4.png)
#
# Acting at step t can only use zᵗ. But learning comes later, when zᵗ⁺¹ is known, and that shows
# what the teammates did *while the reward was earned*. Learning with *hindsight* (Jin and others,
# 2020) puts it in the prediction. The target is the same either way.
#
# $$
# \text{without hindsight: } (y - G(\phi^t, z^t, a^t))^2 \qquad \text{with hindsight: } (y -
# G(\phi^t, z^{t+1}, a^t))^2
# $$
#
# With hindsight, G learns "what is my action worth, if my teammates do *this*?", and that has a
# steady answer. But when it acts, it is handed their previous move in the place of their present
# one. So it acts as if **each teammate will do again what it just did**.
#
# ### A second task
#
# In *foraging*, two players walk on a grid of 8 by 8 with up to three foods. An action is one step
# up, down, left or right, a wait, or a try at loading the food next to you. Heavy food takes both
# players at once. The score is the share of the food that the team has collected after 50 steps,
# weighted by heaviness. In training, its players explore by sometimes acting at random.
#
# ## Predict
#
# On which of the two tasks is "each teammate will do again what it just did" nearer the truth?
# Guess the four scores: each task, with and without hindsight.
#
# ## The experiment
#
# We train IBORM on each task, and switch nothing but `hindsight`, which on the command line is
# `--no-hindsight`. We also count how often an agent repeats its last action, in whichever team did
# better.

# %%
small = {"hidden1": 64, "hidden2": 64, "side_by_side": 32, "replay_size": 2000}
tasks = {
    "navigation": {"episodes": 64 if QUICK else 5000, "batch_size": 128, "update_every": 32}
    | small,
    "foraging-8x8-2p-3f": {"steps": 3000 if QUICK else 200_000},
}
measures = {"navigation": "success_rate", "foraging-8x8-2p-3f": "team_return"}
seeds = [SEED] if QUICK else [2 * SEED, 2 * SEED + 1]


def share_of_repeats(method) -> float:
    method.task.reset(np.random.default_rng(SEED), 200)
    rollout, last, repeats = Rollout(method.task, 200), {}, []
    for actions, _ in rollout.play(method.policy):
        now = dict(zip(rollout.live, actions, strict=True))  # by episode
        repeats += [now[episode] == last[episode] for episode in now if episode in last]
        last = now
    return np.mean(repeats)


scores, repeats = {}, {}
for env, settings in tasks.items():
    teams = []
    for hindsight in (True, False):
        scores[env, hindsight] = []
        for seed in seeds:
            with tempfile.TemporaryDirectory() as run:
                tinyiborm.train("iborm", run, env=env, hindsight=hindsight, seed=seed, **settings)
                score = tinyiborm.evaluate(run, episodes=10 if QUICK else 500)[measures[env]]
                scores[env, hindsight].append(score)
                teams.append((score, share_of_repeats(tinyiborm.load(run))))
        print(f"{env}, hindsight {hindsight}: test scores {np.round(scores[env, hindsight], 2)}")
    repeats[env] = max(teams)[1]
    print(f"{env}: in the best team, {repeats[env]:.0%} of actions repeat the one before")

figure, axes = plt.subplots(1, 2, figsize=(8.5, 3.8), layout="constrained")
for axis, env, label in zip(axes, tasks, ("test success", "test share of the food"), strict=True):
    for place, hindsight in enumerate((True, False)):
        found = scores[env, hindsight]
        axis.bar(place, np.mean(found), 0.6, color=f"C{place}", alpha=0.5)
        axis.plot(place + np.linspace(-0.08, 0.08, len(found)), found, "ko", clip_on=False)
    axis.set_xticks([0, 1], ["with hindsight", "without"])
    axis.set(ylim=(0, 1.05), ylabel=f"{label}, a dot for each seed", title=env.split("-")[0])
figure.savefig("lesson4.png")

# %% [markdown]
# ## What the picture shows
#
# In runs of this length, the same switch makes navigation and breaks foraging. In navigation an
# action is a *plan*, a target that a good agent keeps for the whole episode. So the last pick is a
# fine stand-in for the next, and a team that expects that soon settles. In foraging an action is a
# single move, and good players turn, stop and load all the time. G has learned to rely on news that
# it won't have when it acts.
#
# There is a second suspect. A foraging zᵗ⁺¹ also shows how near the teammate now is to me and to
# the food, which gives away how my own action turned out. G can then read the reward from z, and
# needn't learn what its action was worth.
#
# Two tasks can't prove either explanation, since they differ in many ways. Showing the encoder one
# part of the behaviour at a time can, and [that study](../docs/foraging.md#hindsight) finds both at
# work, the second more. So hindsight is an assumption about the task, and not a free gift. The
# library switches it on for navigation only.

# %%
navigation, foraging = tasks
claims = {
    "treating a timeout as the end loses over a third of the value": value[0] < 2 / 3 * value[1],
    "in navigation, hindsight adds over 30 points on every seed": (
        min(scores[navigation, True]) > max(scores[navigation, False]) + 0.3
    ),
    "in foraging, it costs over 0.2 on every seed": (
        max(scores[foraging, True]) < min(scores[foraging, False]) - 0.2
    ),
    "actions repeat more in navigation, by over 20 points": (
        repeats[navigation] > repeats[foraging] + 0.2
    ),
}
for claim, holds in claims.items():
    print("holds:" if holds else "FAILS:", claim)
plt.show()

# %% [markdown]
# ## Discuss
#
# 1. Hindsight uses something from the future. Is that cheating? Could you run the trained agents on
#    real robots?
# 2. Suppose that agents could see a clock, and the time limit were one of the rules. What should c
#    be at a timeout?
# 3. How would you change foraging's actions so that hindsight might work? What would that test?
#
# **Exercises:** `g_values`, `continues`, `td_target` and `hindsight_error`, in
# [exercises.py](exercises/exercises.py).

# %% [markdown]
# # 5. Hindsight
#
# **My reward depends on what my teammates do at the same moment, which I only see afterwards. Can I
# learn from it anyway, and when does that backfire?**
#
# ## The idea
#
# In lesson 1, a teammate's action u was noise in my reward, and noise that shifted as it learned. A
# table of Q(a, u) would have had a steady answer. In navigation nobody tells me u, but a move gives
# a pick away. Let xᵗ be the teammates' *behaviour*: where each of them stood at step t − 1, and
# where it stands at step t.
#
# We give that to lesson 3's network, as a second input z beside the observation φ. For now z is
# just x. In lesson 7 it will be a summary of x. A Q-function that is also given z is called G.
#
# ![A timeline of steps t and t + 1](../docs/lessons/diagram5.png)
#
# Acting at step t can only use zᵗ. But learning comes later, when zᵗ⁺¹ is known, and that shows
# what the teammates did *while the reward was earned*. Learning with *hindsight* puts it in the
# prediction. The target y is the same either way.
#
# $$y = r + \gamma\, c \max_{a'} G_{\text{slow}}(\phi^{t+1}, z^{t+1}, a')$$
#
# $$
# \text{without hindsight: } (y - G(\phi^t, z^t, a^t))^2 \qquad \text{with hindsight: } (y -
# G(\phi^t, z^{t+1}, a^t))^2
# $$
#
# DQN with this change is *SMADQN*, the stabilised multi-agent DQN of Jin and others (2020). Its G
# learns "what is my action worth, if my teammates do *this*?". But when it acts, it is handed their
# previous move in the place of their present one. So it acts as if **each teammate will do again
# what it just did**.
#
# ### A second task
#
# In *foraging*, two players walk on a grid of 8 by 8 with up to three foods. An action is one step
# up, down, left or right, a wait, or a try at loading the food next to you. Heavy food takes both
# players at once. An episode ends when the board is clear, or after 50 steps. The score is the
# *team's return*, which is the share of the food that it has collected, weighted by heaviness.
#
# ## Predict
#
# On which of the two tasks is "each teammate will do again what it just did" nearer the truth?
# Guess the four scores: each task, with and without hindsight.
#
# ## The experiment
#
# `tinyiborm.train` trains a method, and saves it in a new folder under `runs`. We train SMADQN on
# each task with three seeds, and switch nothing but `hindsight`.

# %%
import os

import matplotlib.pyplot as plt
import numpy as np

import tinyiborm

SEED, QUICK = int(os.getenv("SEED", "0")), bool(os.getenv("QUICK"))
NAVIGATION, FORAGING = "navigation", "foraging-8x8-2p-3f"  # 8 by 8, with 2 players and 3 foods.
tasks = {
    NAVIGATION: {
        "episodes": 64 if QUICK else 5000,
        "side_by_side": 32,  # The episodes that are played at once, for speed.
        "hidden1": 64,  # The hidden units of the first layer, and of the second.
        "hidden2": 64,
        "replay_size": 2000,
        "batch_size": 128,
        "update_every": 32,  # The steps of the task for each update of the weights.
    },
    FORAGING: {"steps": 3000 if QUICK else 200_000},
}
measures = {NAVIGATION: "success_rate", FORAGING: "team_return"}
seeds = [SEED] if QUICK else range(3 * SEED, 3 * SEED + 3)

runs, scores = {}, {}
for env, settings in tasks.items():
    for hindsight in (True, False):
        key = env, hindsight
        runs[key] = [
            tinyiborm.train("smadqn", env=env, hindsight=hindsight, seed=seed, **settings)
            for seed in seeds
        ]
        tests = [tinyiborm.evaluate(run, episodes=10 if QUICK else 500) for run in runs[key]]
        scores[key] = np.array([test[measures[env]] for test in tests])
        print(f"{env}, hindsight {hindsight}: test scores {scores[key].round(2)}")

figure, axes = plt.subplots(1, 2, figsize=(8.5, 3.8), layout="constrained")
for axis, env, label in zip(axes, tasks, ("test success", "test share of the food"), strict=True):
    for place, hindsight in enumerate((True, False)):
        found = scores[env, hindsight]
        axis.bar(place, found.mean(), 0.6, color=f"C{place}", alpha=0.5)
        axis.plot(place + np.linspace(-0.1, 0.1, len(found)), found, "ko", clip_on=False)
    axis.set_xticks([0, 1], ["with hindsight", "without"])
    axis.set(ylim=(0, 1.05), ylabel=f"{label}, a dot for each seed", title=env.split("-")[0])
figure.savefig("lesson5.png")

# %% [markdown]
# Here are the paths of a foraging team that learned without hindsight.

# %%
tinyiborm.render(runs[FORAGING, False][0], "lesson5-foraging.png")

# %% [markdown]
# Now count how often an agent repeats its last action, in a team that has learned its task. We
# count successes apart from failures, since a team that is stuck repeats itself until time runs
# out.


# %%
def share_of_repeats(run) -> dict[str, float]:
    method, rng = tinyiborm.load(run), np.random.default_rng(SEED)
    task, repeats = method.task, {"successes": [], "all episodes": []}
    for _ in range(5 if QUICK else 200):
        task.reset(rng, 1)  # A task can play many episodes at once. Here it plays one.
        actions, over = [], False
        while not over:
            actions.append(method.policy(task))
            step = task.step(actions[-1])
            over = step.terminated[0] or step.truncated[0]
        same = list(np.ravel(np.diff(actions, axis=0) == 0))
        repeats["all episodes"] += same
        repeats["successes"] += same if step.success[0] else []
    return {name: sum(same) / max(len(same), 1) for name, same in repeats.items()}


repeats = {
    NAVIGATION: share_of_repeats(runs[NAVIGATION, True][0]),
    FORAGING: share_of_repeats(runs[FORAGING, False][0]),
}
for env, shares in repeats.items():
    print(f"{env}:", ", ".join(f"{share:.0%} repeats in {name}" for name, share in shares.items()))

# %% [markdown]
# ## What the picture shows
#
# In runs of this length, the same switch helps navigation and breaks foraging. In navigation an
# action is a *plan*, a target that a good agent keeps for the whole episode. So the last pick is a
# fine stand-in for the next, and a team that expects that soon settles. Without hindsight, a team
# may get there too, but more slowly and less surely.
#
# In foraging an action is a single move, and good players turn, stop and load all the time. G has
# learned to rely on news that it won't have when it acts. The share of repeats in all episodes is
# higher than in the successes, because these short runs still get stuck. A fully trained team
# seldom does, and repeats about 40% of its actions.
#
# There is a second suspect. In foraging, x also says how near the teammate now is to me and to the
# food, so zᵗ⁺¹ gives away how my own action turned out. G can then read the reward from z, and
# needn't learn what its action was worth.
#
# Two tasks can't prove either explanation, since they differ in many ways. Showing G one part of
# the behaviour at a time can, and [that study](../docs/foraging.md#hindsight) finds both at work,
# the second more. So hindsight is an assumption about the task, and not a free gift. The library
# switches it on for navigation only.

# %%
claims = {
    "in navigation, every seed with hindsight scores over 0.95": (
        scores[NAVIGATION, True].min() > 0.95
    ),
    "without it, the mean is over 0.2 lower": (
        scores[NAVIGATION, False].mean() < scores[NAVIGATION, True].mean() - 0.2
    ),
    "in foraging, hindsight costs over 0.3 on every seed": (
        scores[FORAGING, True].max() < scores[FORAGING, False].min() - 0.3
    ),
    "in successes, over 90% of navigation's actions repeat, and under half of foraging's": (
        repeats[NAVIGATION]["successes"] > 0.9 and repeats[FORAGING]["successes"] < 0.5
    ),
    "foraging's failures raise its share of repeats": (
        repeats[FORAGING]["all episodes"] > repeats[FORAGING]["successes"]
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
# 2. Would hindsight lead lesson 1's two learners to gold, if each saw the other's last action?
# 3. How would you change foraging's actions so that hindsight might work? What would that test?
#
# **Exercises:** `g_values`, `td_target` and `hindsight_error`, in
# [exercises.py](exercises/exercises.py).

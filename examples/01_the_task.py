# %% [markdown]
# # 1. The task, and why success alone misleads
#
# **How can agents that may not talk share out their targets, and how should we score them?**
#
# ## The idea
#
# N agents and N targets lie in a 15 m square. At every step each agent *picks* a target and walks a
# metre toward it; from less than 2 m away it arrives at once. An episode has three possible ends.
# It is a *success* when every agent stands on a different target. It is a *collision* when two
# agents with the same pick come within 1 m. After 30 steps it is a *timeout*.
#
# ![Each agent picks from its own view, and all move at once](../docs/lessons/diagram1.png)
#
# You know Q-learning for one agent, whose reward depends on the state and its own action. Here
# agent i's reward depends on everybody's picks, which are made at the same moment. That is called a
# *Markov game*. Writing [...] for 1 if true and 0 if not,
#
# $$
# r_i = -\tfrac{1}{15} - 2 \sum_{j \ne i} [a_j = a_i] - 3\,[\text{crash}_i] +
# \tfrac{0.8}{15}\,[\text{all differ}]
# $$
#
# A crash is to arrive at a target together with another agent. An agent sees where the targets and
# its teammates are, and its own last pick. It never sees a teammate's pick.
#
# Agents and targets are numbered from left to right at the start. That allows two scripts that need
# no learning. Under `rank`, agent k takes target k. Under `nearest`, each takes its nearest target.
#
# We give two scores, both on *test* layouts that no learner has trained on. One is the share of
# episodes that succeed. The other looks at those episodes only, and compares their length with that
# of the best fixed sharing-out of the targets:
#
# $$
# \text{steps over optimal} = \frac{\sum \text{steps taken}}{\sum \text{steps of the best
# assignment}}
# $$
#
# ## Predict
#
# As the team grows from 3 to 10, what happens to each script's success? And to its steps over
# optimal? Sketch the four curves before you go on.
#
# ## The experiment
#
# First watch both scripts on one layout. The task comes from [micro_iborm.py](micro_iborm.py), the
# whole method in one file, which you will have read by the end of lesson 6.

# %%
import os

import matplotlib.pyplot as plt
import numpy as np
from micro_iborm import Navigation

import tinyiborm

SEED, QUICK = int(os.getenv("SEED", "0")), bool(os.getenv("QUICK"))


def rank(task: Navigation) -> np.ndarray:
    return np.arange(len(task.targets))


def nearest(task: Navigation) -> np.ndarray:
    distances = np.linalg.norm(task.positions[:, None] - task.targets, axis=-1)
    return distances.argmin(axis=1)


figure, axes = plt.subplots(1, 2, figsize=(9, 4.6), layout="constrained")
for axis, script in zip(axes, (rank, nearest), strict=True):
    task = Navigation(np.random.default_rng(514))  # a layout on which the two differ
    path, earned = [task.positions], 0
    while task.outcome == "running":
        earned += task.step(script(task))
        path.append(task.positions)
    print(f"{script.__name__}: the agents' rewards add up to {earned.round(2)}")
    axis.scatter(*task.targets.T, marker="X", s=200, color="0.7", label="target")
    for number, points in enumerate(np.swapaxes(path, 0, 1)):
        axis.plot(*points.T, ".-", label=f"agent {number}, a dot a step")
        ring = {"boxstyle": "circle", "facecolor": "white", "edgecolor": f"C{number}"}
        axis.text(*points[0], number, ha="center", va="center", bbox=ring)  # where it starts
        axis.annotate(f"target {number}", task.targets[number] - (1.1, 1.2), color="0.4")
    title = f"{script.__name__}: {task.outcome} after {task.time} steps"
    axis.set(xlim=(0, 15), ylim=(0, 15), xlabel="metres", aspect="equal", title=title)
figure.legend(*axis.get_legend_handles_labels(), loc="outside lower center", ncols=4)
figure.savefig("lesson1-episode.png")

# %% [markdown]
# One layout proves nothing, so let the library play a thousand for each size of team.

# %%
sizes, episodes = [3, 5, 7, 10], 20 if QUICK else 1000
success, steps = {}, {}
for name in ("rank", "nearest"):
    scores = [tinyiborm.evaluate(name, agents=n, episodes=episodes, seed=SEED) for n in sizes]
    success[name] = np.array([100 * score["success_rate"] for score in scores])
    steps[name] = np.array([score["steps_over_optimal"] for score in scores], float)

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.5), layout="constrained")
for name in success:
    left.plot(sizes, success[name], "o-", label=name)
    right.plot(sizes, steps[name], "o-")
    print(f"{name}: success {success[name].round(1)} %, steps over optimal {steps[name].round(2)}")
left.set(xlabel="agents", ylabel="test success, %", xticks=sizes)
right.set(xlabel="agents", ylabel="steps over optimal", xticks=sizes)
left.legend()
figure.savefig("lesson1.png")

# %% [markdown]
# ## What the picture shows
#
# Each script is perfect on one score and poor on the other. `rank` never fails, and needn't even
# look at its teammates, but it ignores up and down, so its routes get worse as the square fills.
# `nearest` wastes no step, but only succeeds if the agents happen to have different nearest
# targets. Always read the two scores together.
#
# A rule that works because everybody follows it, like `rank` or driving on the right, is a
# *convention*. Learners that train together can find one too. So success on this task doesn't show
# that an agent understands its teammates.

# %%
claims = {
    "rank always succeeds": (success["rank"] == 100).all(),
    "with 7 agents, rank takes over 1.5 times the optimal steps": steps["rank"][2] > 1.5,
    "nearest wastes no step with 3 agents": steps["nearest"][0] < 1.01,
    "nearest fails on most layouts": success["nearest"].max() < 50,
}
for claim, holds in claims.items():
    print("holds:" if holds else "FAILS:", claim)
plt.show()

# %% [markdown]
# ## Discuss
#
# 1. Why does `nearest` get a perfect score on steps, though it is the worse policy?
# 2. Each agent sees all positions. Could a script get both scores right without talking?
# 3. Nearly every reward is negative, and a collision ends the episode. What might a learner with a
#    discount of γ = 1 make of that?
#
# **Exercise:** `rewards`, in [exercises.py](exercises/exercises.py).

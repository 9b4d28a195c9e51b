# %% [markdown]
# # 4. The task, and why success alone misleads
#
# **How can agents that may not talk share out their targets, and how should we score them?**
#
# ## The idea
#
# Now for a real task with a team, called *navigation*. N agents and N targets lie in a square. Its
# side is 15 m for up to 7 agents, and then grows, to 18 m for 10. At every step each agent *picks*
# a target and walks a metre toward it; from less than 2 m away it arrives at once. An episode has
# three possible ends. It is a *success* when every agent stands on a different target. It is a
# *collision* when two agents with the same pick come within 1 m. It is a *timeout* when time runs
# out, which in the 15 m square is after 30 steps.
#
# ![Each agent picks from its own view, and all move at once](../docs/lessons/diagram4.png)
#
# As in lesson 1, my reward depends on my own pick a and on the picks u of my teammates, which are
# all made at the same moment. Now there are also states, and many steps. That is called a *Markov
# game*. Writing [...] for 1 if true and 0 if not, and with j running over my teammates,
#
# $$
# r = -\tfrac{1}{15} - 2 \sum_j [u_j = a] - 3\,[\text{I crash}] +
# \tfrac{0.8}{15}\,[\text{all differ}]
# $$
#
# A crash is to arrive at a target together with another agent. Even the best step costs 0.2/15, so
# every reward is negative. An agent's observation φ holds where the targets and its teammates are,
# and its own last pick. That pick is given as a *one-hot*: a list with a place for each target,
# which is 0 in all places but one. An agent never sees a teammate's pick.
#
# Agents and targets are numbered from left to right at the start. That allows two *scripts*, which
# are policies written by hand. Under `rank`, agent k takes target k. Under `nearest`, each takes
# its nearest target.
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
# From here on we use the library, `tinyiborm`. First watch both scripts on one layout.

# %%
import os

import matplotlib.pyplot as plt
import numpy as np

import tinyiborm

SEED, QUICK = int(os.getenv("SEED", "0")), bool(os.getenv("QUICK"))

tinyiborm.render("rank", "lesson4-rank.gif", seed=1)

# %%
tinyiborm.render("nearest", "lesson4-nearest.gif", seed=1)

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
figure.savefig("lesson4.png")

# %% [markdown]
# ## What the picture shows
#
# Each script is perfect on one score and poor on the other. `rank` never fails, and needn't even
# look at its teammates, but it ignores up and down, so its routes get worse as the team grows.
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
# 3. Every reward is negative, and a collision ends the episode. What might a learner with a
#    discount of γ = 1 make of that?
#
# **Exercises:** `rewards` and `continues`, in [exercises.py](exercises/exercises.py).

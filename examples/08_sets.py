# %% [markdown]
# # 8. Sets and larger teams
#
# **IBORM is tied to one size of team, and its routes are no shorter than a convention's. Can a
# network's shape mend both?**
#
# ## The idea
#
# G has inputs for a first teammate, others for a second, and an output for each target. So its size
# depends on N, and it has to learn each fact again for every slot. Yet the task doesn't care how we
# number things. Renumber the agents, and the same agents should still go to the same targets. A
# function with that property is called *equivariant*.
#
# `iborm-set`, our extension, has it built in. One small network f scores each pair of an agent i
# and a target k, from their distance d and a behaviour code z of how the agent last moved toward
# that target:
#
# $$s_{ik} = f(d_{ik}, z_{ik})$$
#
# If each agent took its best score, two would often take the same target, as under `nearest`. So
# the pairs compete. *Sinkhorn's* rule starts from P = exp(s), and repeats two scalings, so that
# each target hands out one unit, and each agent takes one:
#
# $$
# P_{ik} \leftarrow \frac{P_{ik}}{\sum_j P_{jk}} \qquad P_{ik} \leftarrow
# \frac{P_{ik}}{\sum_l P_{il}}
# $$
#
# ![Pairs are scored alone, and then compete](../docs/lessons/diagram8.png)
#
# Every agent sees all positions, so each can work out the same table by itself. Nobody talks.
#
# This is no longer Q-learning. In training each agent draws its pick from its row of P. The weights
# then move so that picks which earned more than their average become more likely, which is called a
# *policy gradient*. With r the reward, to which training adds a cost for far targets, they climb
#
# $$\mathbb{E}\,[(r - \bar r) \ln P_{ik}]$$
#
# ## Predict
#
# Agents 0 and 1 are both nearest to target 0, at 2 m and 3 m. Target 1 is 4 m from agent 0, and 9 m
# from agent 1. With scores of −d, who gets target 0?
#
# The shipped model has only seen teams of up to 12. How will it do with 30?
#
# ## The experiment

# %%
import os

import matplotlib.pyplot as plt
import numpy as np

import tinyiborm
from tinyiborm.envs.navigation import Navigation

SEED, QUICK = int(os.getenv("SEED", "0")), bool(os.getenv("QUICK"))

shares = np.exp(-np.array([[2.0, 4], [3, 9]]))  # a row for each agent
for round_number in range(1, 21):
    shares = shares / shares.sum(axis=0)
    shares = shares / shares.sum(axis=1, keepdims=True)
    if round_number in (1, 2, 20):
        print(f"after round {round_number}: {shares.round(2).tolist()}")

# %% [markdown]
# The agent with the worse second choice gets the target. Now test the model's equivariance: list
# the agents backward, and see if the picks come out backward too.

# %%
model = tinyiborm.load("pretrained:iborm-set")
task, rng = Navigation(6), np.random.default_rng(SEED)
task.reset(rng, 1)
picks = model.policy(task)[0]
task.load(np.stack([task.positions[:, ::-1], task.targets], axis=1), rng)
picks_backward = model.policy(task)[0]
print("picks:", picks, "and with the agents listed backward:", picks_backward)

# %% [markdown]
# Then score it beside two scripts. One is `rank`. The other, `sinkhorn`, is the strongest simple
# rival: the same rule, with scores set by hand to −d²/2.

# %%
sizes, episodes = ([3, 7], 3) if QUICK else ([3, 7, 15, 30], 100)
players = {"rank": "rank", "sinkhorn": "sinkhorn", "iborm-set": "pretrained:iborm-set"}
success, steps = {}, {}
figure, (left, right) = plt.subplots(1, 2, figsize=(9.5, 4.3), layout="constrained")
for (name, player), style in zip(players.items(), ("o-", "s--", ".-"), strict=True):
    scores = [tinyiborm.evaluate(player, agents=n, episodes=episodes, seed=SEED) for n in sizes]
    success[name] = np.array([100 * score["success_rate"] for score in scores])
    steps[name] = np.array([score["steps_over_optimal"] for score in scores])
    print(f"{name}: success {success[name].round()} %, steps over optimal {steps[name].round(2)}")
    left.plot(sizes, steps[name], style, label=name)
left.set(xlabel="agents", ylabel="steps over optimal, on test layouts", xticks=sizes)
left.legend()

task = Navigation(sizes[-1])
task.reset(rng, 1)
path, over = [task.positions[0]], False
while not over:
    step = task.step(model.policy(task))
    path.append(task.positions[0])
    over = step.terminated[0] or step.truncated[0]
right.plot(*np.transpose(path, (2, 0, 1)), color="C2")
right.plot(*path[0].T, "o", color="C2", markerfacecolor="white")
right.plot(*task.targets[0].T, "X", color="0.5")
right.set(aspect="equal", xlabel="metres", title="iborm-set: from rings to crosses")
figure.savefig("lesson8.png")

# %% [markdown]
# ## What the picture shows
#
# `rank` gets worse with every agent. `iborm-set` stays near the best routes, on teams far larger
# than any that it trained on.
#
# Be careful about what gets the credit. The script `sinkhorn` learns nothing, and does nearly as
# well. Most of the gain comes from what was built in: that targets are to be shared out, and that
# near is good. Knowledge of a task's structure is often worth more than a better learning rule, and
# a fair comparison gives the rival that knowledge too.
# [The method's page](../docs/methods/iborm-set.md) measures what each part adds, over several
# trained models.

# %%
claims = {
    "renumbering the agents renumbers the picks": (picks == picks_backward[::-1]).all(),
    "iborm-set succeeds on 95% or more at every size": success["iborm-set"].min() >= 95,
    "in the largest team, its routes are under half of rank's": (
        steps["iborm-set"][-1] < steps["rank"][-1] / 2
    ),
    "the sinkhorn script's routes are within 0.15 of its own": (
        abs(steps["iborm-set"] - steps["sinkhorn"]).max() < 0.15
    ),
}
for claim, holds in claims.items():
    print("holds:" if holds else "FAILS:", claim)
plt.show()

# %% [markdown]
# ## Discuss
#
# 1. Two agents start on the very same spot. What must a strictly equivariant policy do? How would
#    you get round that?
# 2. Each agent works out the whole table by itself. What would break if each saw only its
#    neighbours?
# 3. Does this lesson give any evidence for the information bottleneck?
#
# **Exercise:** `sinkhorn`, in [exercises.py](exercises/exercises.py).

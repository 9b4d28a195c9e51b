# %% [markdown]
# # 6. Sets and larger teams
# IBORM's decision network has an input for agent 1, another for agent 2, and so on. It is tied to
# one team size, and has to learn each fact again for every slot.
#
# `iborm-set` scores each agent-target pair with one small network, then lets the pairs compete for
# the targets. Nothing in its weights depends on N or on the numbering.

# %%
import os

import matplotlib.pyplot as plt
import numpy as np

import tinyiborm
from tinyiborm.envs.navigation import Navigation
from tinyiborm.envs.navigation.drawing import draw_paths
from tinyiborm.envs.navigation.scripted import rank
from tinyiborm.envs.navigation.trials import add_step, new_episodes
from tinyiborm.methods.iborm_set import UNITS

TASKS = 5 if os.getenv("QUICK") else 200
method = tinyiborm.load("pretrained:iborm-set")  # it has seen teams of 3 to 12

# %% [markdown]
# List the agents backward, and the same agents make the same picks.

# %%
task = Navigation(5)
task.reset(np.random.default_rng(0), 1)
pairs = task.observe_pairs() / UNITS  # (episodes, agents, targets, features)
print(method.preferences(pairs, rounds=60).argmax(-1))
print(method.preferences(pairs[:, ::-1], rounds=60).argmax(-1))

# %%
for agents in (3, 7, 20):
    scores = tinyiborm.evaluate("pretrained:iborm-set", agents=agents, episodes=TASKS)
    ours, theirs = scores["steps_over_optimal"], scores["baselines"]["rank"]["steps_over_optimal"]
    print(
        f"N={agents}: {scores['success_rate']:.0%} success, {ours:.2f} × optimal; rank {theirs:.2f}"
    )

# %%
figure, axes = plt.subplots(1, 2, figsize=(10, 5.3), layout="constrained")
for axis, (name, policy) in zip(
    axes, {"rank": rank, "iborm-set": method.policy}.items(), strict=True
):
    task = Navigation(20)
    task.reset(np.random.default_rng(1), 1)
    (episode,) = new_episodes(task)
    while not episode["outcome"]:
        add_step(episode, task, task.step(policy(task)), row=0)
    draw_paths(axis, episode)
    axis.set_xlabel(name)
figure.savefig("lesson6.png")
plt.show()

# %% [markdown]
# Now try the exercise `sinkhorn`.

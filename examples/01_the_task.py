# %% [markdown]
# # 1. The task, and why success alone misleads
# N agents must end up on N different targets. At every step each one names a target and walks a
# metre toward it. Nobody may talk. Two agents that meet on the way to one target have collided.

# %%
import os

import matplotlib.pyplot as plt
import numpy as np

import tinyiborm
from tinyiborm.envs.navigation import Navigation

TASKS = 20 if os.getenv("QUICK") else 1000

task = Navigation(agents=3)
task.reset(np.random.default_rng(0), episodes=1)  # every array has an axis for episodes
print("agents:", task.positions[0].round(1).tolist())
print("targets:", task.targets[0].round(1).tolist())

# %% [markdown]
# Each step costs a little. Picking the same target as a teammate costs a lot.

# %%
print("rewards when all differ:", task.step(np.array([[0, 1, 2]])).rewards[0].round(2))
print("rewards when two agree: ", task.step(np.array([[0, 0, 2]])).rewards[0].round(2))

# %% [markdown]
# Agents and targets are numbered from left to right. So `rank`, where agent k takes target k, never
# fails, and it needn't even look at its teammates. `nearest` wastes no step, when it gets there.
# Predict how each will fare as the team grows, then run the cell.

# %%
sizes = [3, 5, 7, 10]
scores = {
    policy: [tinyiborm.evaluate(policy, agents=n, episodes=TASKS) for n in sizes]
    for policy in ("rank", "nearest", "optimal")
}
figure, axes = plt.subplots(1, 2, figsize=(9, 3.5), layout="constrained")
for axis, measure in zip(axes, ("success_rate", "steps_over_optimal"), strict=True):
    for (policy, results), style in zip(scores.items(), ("o-", "s-", "k:"), strict=True):
        axis.plot(sizes, [result[measure] for result in results], style, label=policy)
    axis.set(xlabel="agents", title=measure.replace("_", " "))
axes[0].legend()
figure.savefig("lesson1.png")
plt.show()

# %% [markdown]
# Each script is perfect on one score and poor on the other. Always read the two together.
# Now try the exercise `conflict_rewards`.

# %% [markdown]
# # 4. Why independent learners struggle, and SMADQN's hindsight
# An independent learner fits Q(what I see, what I do). But its reward depends on what its teammates
# do at the same moment, and they keep changing as they learn. To it, that is noise.
#
# Their next positions give their picks away. SMADQN waits a step, and fits
# G(what I see, how they then moved, what I do). When it has to act, that move is still to come, so
# it puts their previous move in its place.

# %%
import os

import matplotlib.pyplot as plt
import numpy as np

from tinyiborm.envs import make_task
from tinyiborm.envs.navigation.kind import NavigationKind
from tinyiborm.methods.smadqn import Dqn, Smadqn, SmadqnConfig
from tinyiborm.plots.canvas import binned

EPISODES = 60 if os.getenv("QUICK") else 3000
config = SmadqnConfig(episodes=EPISODES, replay_size=800, update_every=6)

# %% [markdown]
# A method's `train` is a generator: each item is the metrics of a few more episodes.

# %%
histories = {
    "independent (dqn)": list(Dqn(config, make_task("navigation", agents=4)).train()),
    "smadqn": list(Smadqn(config, NavigationKind(agents=4).make(authors_view=True)).train()),
}

# %% [markdown]
# Look at the length of episodes as well as at success. The independent learner does learn to dodge
# its teammates, but it never settles on a target. With hindsight, "keep the target that nobody else
# is heading for" is easy to learn.

# %%
figure, axes = plt.subplots(1, 2, figsize=(9, 3.5), layout="constrained")
for axis, column in zip(axes, ("success", "mean_steps"), strict=True):
    for name, rows in histories.items():
        episodes = config.side_by_side * np.arange(1, len(rows) + 1)
        axis.plot(*binned(episodes, np.array([row[column] for row in rows]), 30), label=name)
    axis.set(xlabel="episodes", title=column)
axes[0].legend()
figure.savefig("lesson4.png")
plt.show()

# %% [markdown]
# Now try the exercises `td_target` and `hindsight_error`.

# %% [markdown]
# # 7. A method of your own
# The max in a Q-learning target favours whichever action is overrated. Double Q-learning lets the
# online network choose the action and the target network value it. In this engine that is one
# function to override, and one dataclass field for a new setting.

# %%
import os
import tempfile
from dataclasses import dataclass

import matplotlib.pyplot as plt
import numpy as np

import tinyiborm
from tinyiborm.engine.autodiff import stop_gradient
from tinyiborm.engine.ops import pick
from tinyiborm.methods import METHODS
from tinyiborm.methods.base import setting
from tinyiborm.methods.iborm import Iborm, IbormConfig

EPISODES = 40 if os.getenv("QUICK") else 2000


@dataclass
class DoubleConfig(IbormConfig):
    double: bool = setting(True, "Let the online network choose the next action.")


class DoubleIborm(Iborm):
    config_type = DoubleConfig

    def td_target(self, batch: dict, z: np.ndarray) -> np.ndarray:
        own, z = batch["next_own"], stop_gradient(z)
        chooser = self.params if self.config.double else self.target
        best = self.g_values(chooser, own, z).argmax(-1)
        value = pick(self.g_values(self.target, own, z), best)
        return batch["reward"] + self.config.gamma * batch["continues"] * value


# %% [markdown]
# Once it is registered, it has run folders, exact resuming, evaluation and plots. Add the same line
# to `tinyiborm/methods/__init__.py` and it has command-line flags and sweeps too.

# %%
METHODS["double-iborm"] = DoubleIborm

success = {True: [], False: []}
for double in success:
    for seed in range(1 if os.getenv("QUICK") else 3):
        with tempfile.TemporaryDirectory() as out:
            tinyiborm.train("double-iborm", out, episodes=EPISODES, seed=seed, double=double)
            success[double].append(tinyiborm.evaluate(out)["success_rate"])

# %% [markdown]
# Is the gap between the two larger than the gap between seeds? If not, you have no result yet.

# %%
figure, axis = plt.subplots(figsize=(4, 3.5), layout="constrained")
axis.plot(["IBORM", "double IBORM"], [success[False], success[True]], "o-")
axis.set(ylabel="success on test tasks", title="a line for each seed")
figure.savefig("lesson7.png")
plt.show()

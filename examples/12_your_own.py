# %% [markdown]
# # 12. Your own task, and your own method
#
# **You have an idea. How do you get from there to a table of seeds that tests it?**
#
# ## The idea
#
# Write a task and a method in one file, and name them on the command line as `file:Class`. All else
# comes from the library: flags, run folders, resuming, test scores, plots, and *sweeps*, which
# train a run for each combination of some settings.
#
# ![A task and a method go in, and scores come out](../docs/lessons/diagram12.png)
#
# Our task is a *stag hunt*. Each of two hunters may take a hare, worth 1, or go for the stag in the
# left or the right wood. If both go to the wood where it is, each gets 3. Going for it in vain
# costs 2.
#
# Early in training a teammate acts at random, and joins you one time in three. So, as with lesson
# 1's gold, the stag looks worse than the hare, both hunters settle on hares, and from then on the
# stag really is worse:
#
# $$Q(\text{stag}) = \tfrac13 \cdot 3 + \tfrac23 \cdot (-2) = -\tfrac13 < 1 = Q(\text{hare})$$
#
# Our method is an *optimist*, after the hysteretic Q-learning of Matignon, Laurent and Le Fort-Piat
# (2007). Bad news may only be a teammate's slip, so it learns just a share β of it. With Q the
# present prediction and y the usual target, it learns toward
#
# $$y' = y \text{ if } y \ge Q \qquad y' = Q + \beta\, (y - Q) \text{ if } y < Q$$
#
# At β = 1 that is plain IBORM. Beside a random teammate, Q(stag) settles where good and bad news
# balance:
#
# $$\tfrac13\, (3 - Q) = \beta\, \tfrac23\, (Q + 2)$$
#
# ## Predict
#
# Solve that for the β at which Q(stag) = 1, the worth of a hare. We will try β = 0.1, 0.2, 0.5
# and 1. Which of them catch the stag?
#
# ## The experiment
#
# Here is the whole file, [hunt.py](hunt.py). A task plays E episodes side by side, so each of its
# arrays has an axis for episodes, and then one for agents. It needs four methods. `reset` starts
# the episodes, `observe` gives each agent its own view and its teammates' behaviour, `step` applies
# the actions, and `keep` drops the episodes that have ended. A task written for Gymnasium or
# PettingZoo, two standard libraries, would do as well.
#
# The method overrides one function of IBORM. Its new setting becomes the flag `--bad-news`.

# %%
import csv
import inspect
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import hunt
import matplotlib.pyplot as plt
import numpy as np

SEED, QUICK = int(os.getenv("SEED", "0")), bool(os.getenv("QUICK"))
print(inspect.getsource(hunt))

# %% [markdown]
# Put that file in an empty folder, and type the commands that follow the `$` signs below. This
# script types them for you. First train one run, and score it.

# %%
workspace = tempfile.TemporaryDirectory()
folder = Path(workspace.name)
(folder / "hunt.py").write_text(inspect.getsource(hunt), "utf-8")


def tinyiborm(arguments: str) -> None:
    print("$ tinyiborm", arguments, flush=True)
    command = [sys.executable, "-m", "tinyiborm", *arguments.split()]
    in_utf8 = os.environ | {"PYTHONIOENCODING": "utf-8"}  # Windows would choose another encoding.
    done = subprocess.run(command, cwd=folder, env=in_utf8, capture_output=True, encoding="utf-8")
    print(done.stderr if done.returncode else done.stdout)  # progress is on stderr too
    done.check_returncode()


ours = f"--env hunt:StagHunt --algo hunt:Optimist --steps {300 if QUICK else 3000}"
tinyiborm(f"train {ours} --seed {SEED} --out runs/first")

# %% [markdown]
# One run is an anecdote. `sweep` takes a list for any flag, and trains and scores every
# combination.

# %%
shares, seeds = (
    ("0.1,1", f"{SEED}")
    if QUICK
    else ("0.1,0.2,0.5,1", ",".join(str(3 * SEED + n) for n in range(3)))
)
tinyiborm(f"sweep {ours} --bad-news {shares} --seed {seeds} --out runs/sweep")

# %% [markdown]
# The sweep's folder has that table, some figures, and `results.csv`, with a row for each run. We
# draw our own picture from it.

# %%
returns = {}
for row in csv.DictReader((folder / "runs/sweep/results.csv").read_text("utf-8").splitlines()):
    returns.setdefault(float(row["bad_news"]), []).append(float(row["mean_return"]))
workspace.cleanup()

figure, axis = plt.subplots(figsize=(6.5, 3.8), layout="constrained")
for share, found in returns.items():
    axis.plot(share + 0.015 * (np.arange(len(found)) - 1), found, "o", color="C0")
axis.axvline(1 / 3, color="0.4", linestyle=":")
axis.text(0.35, 2.5, "the predicted limit, β = 1/3", color="0.4")
axis.set(xlabel="β, the share of bad news that is learned", xticks=list(returns))
axis.set(ylabel="test return, a dot for each seed", ylim=(0.5, 3.5))
axis.set_yticks([1, 2, 3], ["hare: 1", "2", "stag: 3"])
figure.savefig("lesson12.png")

# %% [markdown]
# ## What the picture shows
#
# Plain IBORM, on the right, takes the hare on every seed. Reading a teammate's behaviour can't
# help, since there is none to read before the only step. A strong optimist catches the stag. Near
# the predicted limit, on either side, luck may decide, and a team may catch the stag in one wood
# only: the network's values are noisy, and a teammate doesn't stay random for long. The picture
# shows the mean of the two hunters' returns. The table keeps them apart, since each hunter has a
# reward of its own, and we haven't told the package that they are one team.
#
# That is a result about one task, which was built to suit the method. Before you believe in the
# method, look for the task that is built to break it.

# %%
claims = {
    "with --bad-news 0.1, every seed catches the stag": min(returns[0.1]) > 2.9,
    "with 1, which is plain IBORM, every seed takes the hare": np.allclose(returns[1], 1),
}
for claim, holds in claims.items():
    print("holds:" if holds else "FAILS:", claim)
plt.show()

# %% [markdown]
# ## Discuss
#
# 1. `--env-arg injury=8` makes a vain hunt cost 8. Where is the limit for β now? Check it with a
#    sweep.
# 2. Change the task so that the optimist does worse than plain IBORM.
# 3. Would VDN, from lesson 9, catch the stag?
#
# The manual has the details of [tasks](../docs/own-task.md) and [methods](../docs/own-method.md).
#
# **Exercise:** `optimist_value`, in [exercises.py](exercises/exercises.py).

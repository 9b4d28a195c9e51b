# %% [markdown]
# # 9. Comparing methods over seeds
#
# **Is IBORM better than the usual methods? What would it take to know?**
#
# ## The idea
#
# We return to lesson 5's foraging, a standard task that wasn't made for IBORM. All three learners
# are paid the team's reward r, and each player acts on its own observation φ. In all three, the two
# players share one network.
#
# ![Three ways for two agents to learn](../docs/lessons/diagram9.png)
#
# *IQL*, lesson 1's independent Q-learning, is the library's `dqn`. It treats the teammate as a part
# of the world. Each player's Q moves toward a target of its own, and so also gets the credit for
# food that the other found.
#
# *Value decomposition networks* (VDN; Sunehag and others, 2018) learn one value for the team, as a
# sum of a part for each player. Since a sum is largest when each part is, every player can still
# choose alone.
#
# $$
# Q_{\text{team}} = Q(\phi_1, a_1) + Q(\phi_2, a_2) \qquad y = r + \gamma\, c \sum_i
# \max_{a'} Q_{\text{slow}}(\phi_i^{t+1}, a')
# $$
#
# *IBORM* is IQL with a learned code z of the teammate's last move. After lesson 5, we leave
# hindsight off.
#
# A run's score also depends on its seed, which fixes its first weights and all its luck. So one run
# is one sample. With n seeds of each of two methods, whose scores have means m and variances s²,
# the true difference lies, 95 times in 100, within about
#
# $$m_1 - m_2 \pm t \sqrt{\frac{s_1^2 + s_2^2}{n}}$$
#
# t is Student's factor, which is 2.31 for five seeds of each. If that *interval* includes 0, the
# experiment hasn't told the methods apart. The formula assumes that scores are spread in a bell
# shape, so look at the seeds too.
#
# ## Predict
#
# Rank the three methods, each with its default settings. We also enter IQL a second time, on five
# other seeds, as a *placebo*: an entry that we know to be no different. How will the gap between
# IQL and itself compare with the gaps between methods? And since VDN's default learning rate is
# 0.01, where the others have 0.003, we enter them again at 0.01. Will that matter?
#
# ## The experiment
#
# Every run gets the same number of steps of the task, and the same 500 test boards. To keep the
# lesson short, that is a fifth of the usual length.

# %%
import os

import matplotlib.pyplot as plt
import numpy as np

import tinyiborm

SEED, QUICK = int(os.getenv("SEED", "0")), bool(os.getenv("QUICK"))
RUNS, STEPS, BOARDS = (2, 2500, 10) if QUICK else (5, 200_000, 500)
shared = {"env": "foraging-8x8-2p-3f", "steps": STEPS}
entries = {  # Each one's settings, and its first seed.
    "IQL": ({"algo": "dqn"}, 0),
    "IQL again": ({"algo": "dqn"}, 5),
    "IBORM": ({"algo": "iborm"}, 0),
    "VDN": ({"algo": "vdn"}, 0),
    "IQL at 0.01": ({"algo": "dqn", "learning_rate": 0.01}, 0),
    "IBORM at 0.01": ({"algo": "iborm", "learning_rate": 0.01}, 0),
}

scores = {}
for name, (settings, first_seed) in entries.items():
    found = []
    for seed in 10 * SEED + first_seed + np.arange(RUNS):
        run = tinyiborm.train(seed=int(seed), **shared, **settings)
        result = tinyiborm.evaluate(run, episodes=BOARDS)
        found.append(result["team_return"])
    scores[name] = np.array(found)
    print(f"{name}: {scores[name].round(2)}, mean {scores[name].mean():.2f}", flush=True)
random_play = result["baselines"]["random"]["team_return"]
print(f"random play: {random_play:.2f}")

# %% [markdown]
# Now put an interval on each difference that we care about.

# %%
pairs = [("IQL again", "IQL"), ("IBORM", "IQL"), ("VDN", "IQL")]  # With default settings.
pairs += [("IQL at 0.01", "IBORM"), ("IBORM at 0.01", "IQL at 0.01"), ("VDN", "IQL at 0.01")]
gaps, verdicts = {}, {}
for one, other in pairs:
    gap = scores[one].mean() - scores[other].mean()
    margin = 2.31 * np.sqrt((scores[one].var(ddof=1) + scores[other].var(ddof=1)) / RUNS)
    name = f"{one} minus {other}"
    gaps[name] = gap, margin
    verdicts[name] = "can't tell" if abs(gap) < margin else "ahead" if gap > 0 else "behind"
    print(f"{name}: {gap:+.3f} ± {margin:.3f}, {verdicts[name]}")

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 3.8), layout="constrained")
for place, found in enumerate(scores.values()):
    left.plot(found, place + np.linspace(-0.15, 0.15, RUNS), "o", color="C0")
left.set_yticks(range(len(scores)), scores)
left.set_xlabel("test share of the food, a dot for each seed")
middles, margins = np.transpose(list(gaps.values()))
right.errorbar(middles, list(gaps), xerr=margins, fmt="o", capsize=5)
right.axvline(0, color="0.4", linestyle=":")
right.set_xlabel("difference, with its 95% interval")
left.invert_yaxis()
right.invert_yaxis()
figure.savefig("lesson9.png")

# %% [markdown]
# ## What the picture shows
#
# Start on the left. IQL's best and worst seeds are roughly 0.1 apart, and the placebo shows a gap
# that luck alone has made. So one run of each method would settle little.
#
# With default settings, IBORM is ahead of IQL, if narrowly, and VDN is further ahead. A careless
# paper would stop there. But change one number, and plain IQL has a higher mean than that IBORM.
# With all three at a learning rate of 0.01, we can't tell IBORM or VDN from IQL.
#
# **The verdict:** all three learn this task, far beyond random play, and this experiment doesn't
# show that IBORM or VDN is a better method than IQL. Their leads came from IQL's learning rate. An
# interval covers the luck of seeds, but not the choice of settings, so a fair comparison tunes
# every method alike.
#
# **Nor can we conclude:**
#
# - that two methods are equal, when their interval includes 0. A small difference needs more seeds,
#   four times as many to halve the margin.
# - that the scores would stay in this order. These runs are cut short, so they measure how fast a
#   method starts, with one choice of settings, on one board.
#   [The foraging page](../docs/foraging.md) has full-length runs.
# - that a lead for IBORM, had there been one, came from the *bottleneck*. IBORM is also shown more
#   than IQL is: the teammate's last move, and where each food lies from there. To credit one part
#   of a method, compare it with the same method less that part, as lesson 7 did.

# %%
means = {name: found.mean() for name, found in scores.items()}
claims = {
    "every run scores over 0.3 more than random play": (
        min(found.min() for found in scores.values()) > random_play + 0.3
    ),
    "the placebo can't be told from IQL": verdicts["IQL again minus IQL"] == "can't tell",
    "with defaults, the means rise from IQL to IBORM to VDN": (
        means["IQL"] < means["IBORM"] < means["VDN"]
    ),
    "IQL at 0.01 has a higher mean than IBORM": means["IQL at 0.01"] > means["IBORM"],
    "at 0.01, IBORM is not ahead of IQL": verdicts["IBORM at 0.01 minus IQL at 0.01"] != "ahead",
    "nor is VDN": verdicts["VDN minus IQL at 0.01"] != "ahead",
}
for claim, holds in claims.items():
    print("holds:" if holds else "FAILS:", claim)
plt.show()

# %% [markdown]
# ## Discuss
#
# 1. A paper reports the best of five seeds for its method, and one run of the baseline. From the
#    scores above, how large a "gain" could IQL show over itself that way?
# 2. We gave each method the same number of steps. IBORM, with its six networks, takes longer over
#    them. When is it fair to compare by steps, and when by seconds?
# 3. You try 20 variants that all do nothing, and test each against IQL with a 95% interval. How
#    many seem to differ? What should you do with the best one?
#
# **Exercise:** `shuffle_test`, in [exercises.py](exercises/exercises.py). It asks how often luck
# alone gives so large a gap, and assumes no bell shape.

# %% [markdown]
# # 7. Comparing methods over seeds
#
# **Is IBORM better than the usual baselines? What would it take to know?**
#
# ## The idea
#
# We return to lesson 4's foraging, a benchmark that wasn't made for IBORM. All three learners are
# paid the team's reward r, and in the test each player acts on its own view φ.
#
# ![Three ways for two agents to learn](../docs/lessons/diagram7.png)
#
# *Independent Q-learning* (IQL, here `dqn`) treats the teammate as a part of the world. Each player
# moves its own Q toward its own target, and so also gets the credit for food that the other found.
#
# *Value decomposition* (VDN; Sunehag and others, 2018) learns one value for the team, as a sum of a
# part for each player. Since a sum is largest when each part is, every player can still choose
# alone.
#
# $$
# Q_{\text{team}} = Q_1(\phi_1, a_1) + Q_2(\phi_2, a_2) \qquad y = r + \gamma\, c \sum_i
# \max_a Q_{i, \text{slow}}(\phi_i^{t+1}, a)
# $$
#
# *IBORM* is IQL with a learned code z of the teammate's last move. After lesson 4, we leave
# hindsight off.
#
# A run's score also depends on its *seed*, the number that fixes its first weights and all its
# luck. So one run is one sample. With n seeds of each of two methods, whose scores have means m and
# variances s², the true difference lies, 95 times in 100, within about
#
# $$m_1 - m_2 \pm t \sqrt{\frac{s_1^2 + s_2^2}{n}}$$
#
# t is Student's factor, which is 2.31 for five seeds of each. If that *interval* includes 0, the
# experiment hasn't told the methods apart. The formula assumes that scores are spread in a bell
# shape, so look at the seeds too.
#
# ## Predict
#
# Rank the three methods. We also enter IQL a second time, on five other seeds, as a placebo. How
# will the gap between IQL and itself compare with the gaps between methods? And since VDN's default
# learning rate is 0.01, where the others have 0.003, we enter it again at 0.003. Will that matter?
#
# ## The experiment
#
# Every run gets the same number of steps of the task, and the same 500 test boards. To keep the
# lesson short, that is a fifth of the usual length.

# %%
import os
import tempfile

import matplotlib.pyplot as plt
import numpy as np

import tinyiborm

SEED, QUICK = int(os.getenv("SEED", "0")), bool(os.getenv("QUICK"))
RUNS, STEPS, BOARDS = (2, 2500, 10) if QUICK else (5, 200_000, 500)
shared = {"env": "foraging-8x8-2p-3f", "steps": STEPS}
entries = {  # each one's settings, and its first seed
    "IQL": ({"algo": "dqn"}, 0),
    "IQL again": ({"algo": "dqn"}, 5),
    "IBORM": ({"algo": "iborm"}, 0),
    "VDN": ({"algo": "vdn"}, 0),
    "VDN at 0.003": ({"algo": "vdn", "learning_rate": 0.003}, 0),
}

scores = {}
for name, (settings, first_seed) in entries.items():
    found = []
    for seed in 10 * SEED + first_seed + np.arange(RUNS):
        with tempfile.TemporaryDirectory() as run:
            tinyiborm.train(out=run, seed=int(seed), **shared, **settings)
            result = tinyiborm.evaluate(run, episodes=BOARDS)
            found.append(result["team_return"])
    scores[name] = np.array(found)
    print(f"{name}: {scores[name].round(2)}, mean {scores[name].mean():.2f}", flush=True)
random_play = result["baselines"]["random"]["team_return"]
print(f"random play: {random_play:.2f}")

# %% [markdown]
# Now put an interval on each one's difference from IQL.

# %%
gaps = {}
for name in list(entries)[1:]:
    gap = scores[name].mean() - scores["IQL"].mean()
    margin = 2.31 * np.sqrt((scores[name].var(ddof=1) + scores["IQL"].var(ddof=1)) / RUNS)
    gaps[name] = gap, margin
    verdict = "can't tell" if abs(gap) < margin else "ahead" if gap > 0 else "behind"
    print(f"{name} − IQL: {gap:+.3f} ± {margin:.3f}, {verdict}")

figure, (left, right) = plt.subplots(1, 2, figsize=(10.5, 3.8), layout="constrained")
for place, (name, found) in enumerate(scores.items()):
    left.plot(place + np.linspace(-0.15, 0.15, RUNS), found, "o", color=f"C{place}")
    if name in gaps:
        right.errorbar(place, *gaps[name], fmt="o", color=f"C{place}", capsize=5)
left.set_xticks(range(5), scores)
left.set_ylabel("test share of the food, a dot for each seed")
right.axhline(0, color="0.4", linestyle=":")
right.set_xticks(range(1, 5), gaps)
right.set(xlim=(0.5, 4.5), ylabel="difference from IQL, with its 95% interval")
figure.savefig("lesson7.png")

# %% [markdown]
# ## What the picture shows
#
# Start on the left. IQL's seeds spread more widely than its gap to IBORM, so one run of each could
# have "shown" either to win. On the right, the placebo shows how large a gap luck alone can make.
# Run the lesson again with `SEED=1`, and see which verdicts change.
#
# **We can conclude** that all three learn this task, far beyond random play, and that with default
# settings VDN starts fastest.
#
# **We can't conclude:**
#
# - that VDN is the better *method*. At IQL's learning rate its lead is gone. An interval covers the
#   luck of seeds, but not the choice of settings, so a fair comparison tunes every method alike.
# - that two methods are equal, when their interval includes 0. A small difference needs more seeds,
#   four times as many to halve the margin.
# - that a lead would last. These runs are cut short, so they measure how fast a method starts, with
#   one choice of settings, on one board. [The foraging page](../docs/foraging.md) has
#   full-length runs.
# - that a lead comes from the *bottleneck*. IBORM is also shown more than IQL is: the teammate's
#   last move, and where each food lies from there. To credit one part of a method, compare it with
#   the same method less that part, as lesson 5 did.

# %%
iql = np.concatenate([scores["IQL"], scores["IQL again"]])
claims = {
    "every run scores over 0.3 more than random play": (
        min(found.min() for found in scores.values()) > random_play + 0.3
    ),
    "with defaults, VDN has the highest mean, and its interval is above IQL": (
        max(gaps, key=gaps.get) == "VDN" and gaps["VDN"][0] > gaps["VDN"][1]
    ),
    "at IQL's learning rate, it has no such lead": gaps["VDN at 0.003"][0]
    < gaps["VDN at 0.003"][1],
    "IQL's best and worst seeds are further apart than its mean is from IBORM's": (
        np.ptp(iql) > abs(scores["IBORM"].mean() - iql.mean())
    ),
}
for claim, holds in claims.items():
    print("holds:" if holds else "FAILS:", claim)
plt.show()

# %% [markdown]
# ## Discuss
#
# 1. A paper reports the best of five seeds for its method, and one run of the baseline. From the
#    scores above, how large a "gain" could IQL show over itself that way?
# 2. We gave each method the same number of steps. IBORM takes nearly twice as long over them. When
#    is it fair to compare by steps, and when by seconds?
# 3. You try 20 variants that all do nothing, and test each against IQL with a 95% interval. How
#    many seem to differ? What should you do with the best one?

# %% [markdown]
# # 1. Two Q-tables
#
# **Q-learning finds the best action for one agent. Does it still, when a teammate is learning
# too?**
#
# ## The idea
#
# This course is about *multi-agent reinforcement learning*: several agents learn, from rewards
# alone, to work as a team. It assumes that you know NumPy and have met Q-learning with a table.
#
# The smallest task for a team is a *matrix game*. I choose a row a, and at the same moment my
# teammate chooses a column u. We may not talk. We both get the reward in that cell, and the game is
# over. All through the course, **a is my action and u is a teammate's**. Here is the *climbing
# game* of Claus and Boutilier (1998):
#
# | my action a | u = gold | u = silver | u = bronze |
# |---|---|---|---|
# | **gold** | 11 | −30 | 0 |
# | **silver** | −30 | 7 | 6 |
# | **bronze** | 0 | 0 | 5 |
#
# Recall Q-learning. Q(s, a) estimates the *return*, the sum of the rewards to come, if I take
# action a in state s and play well from then on. A reward that is k steps away is first multiplied
# by γᵏ, where γ is the *discount*. After a step that earns r and leads to the state s′, the
# estimate moves a share α, the *learning rate*, of the way to a *target* y:
#
# $$y = r + \gamma \max_{a'} Q(s', a') \qquad Q(s, a) \leftarrow Q(s, a) + \alpha\, (y - Q(s, a))$$
#
# Our game has one state and ends after one step, so the target is just r, and a table is three
# numbers. The obvious way to train a team is to give each agent a table of its own. That is called
# *independent Q-learning*, or IQL.
#
# ![Each agent updates its own table from the shared reward](../docs/lessons/diagram1.png)
#
# An agent's rule for choosing actions is its *policy*. The *greedy* policy takes the action with
# the highest Q. To find out about the others, a learner *explores*: with a chance ε it acts at
# random. That is the *ε-greedy* policy. We let ε fall from 1 to 0 as training goes on.
#
# ## Predict
#
# We try three teams. In the first, I learn beside a teammate that always plays gold. In the second,
# we both learn, each with a table. In the third, one table has an entry for each of the nine pairs
# of actions, and chooses for both of us. What reward does each team end up with?
#
# ## The experiment
#
# A *seed* is the number that fixes all of a program's random choices. Change `SEED` for other luck.
# `QUICK` is only for testing the set-up: it makes every lesson too short to show anything.

# %%
import os

import matplotlib.pyplot as plt
import numpy as np

SEED, QUICK = int(os.getenv("SEED", "0")), bool(os.getenv("QUICK"))
rng = np.random.default_rng(SEED)

PAYOFFS = np.array([[11, -30, 0], [-30, 7, 6], [0, 0, 5]])
NAMES, GOLD = ["gold", "silver", "bronze"], 0
GAMES, TEAMS, ALPHA = (50, 2, 0.05) if QUICK else (2000, 50, 0.05)
epsilons = np.linspace(1, -0.25, GAMES).clip(0)  # The last fifth of the games are greedy.


def epsilon_greedy(q: np.ndarray, epsilon: float) -> int:
    return rng.integers(len(q)) if rng.random() < epsilon else q.argmax()


def two_tables(teammate_learns: bool) -> tuple[int, np.ndarray]:
    """Returns the last game's reward, and both tables as they stood after every game."""
    mine, theirs, history = np.zeros(3), np.zeros(3), []
    for epsilon in epsilons:
        a = epsilon_greedy(mine, epsilon)
        u = epsilon_greedy(theirs, epsilon) if teammate_learns else GOLD
        reward = PAYOFFS[a, u]
        mine[a] += ALPHA * (reward - mine[a])  # My update makes no mention of u.
        theirs[u] += ALPHA * (reward - theirs[u])
        history.append([mine.copy(), theirs.copy()])
    return reward, np.array(history)


def one_table() -> int:
    q = np.zeros(9)
    for epsilon in epsilons:
        pair = epsilon_greedy(q, epsilon)
        reward = PAYOFFS.flat[pair]
        q[pair] += ALPHA * (reward - q[pair])
    return reward


# %% [markdown]
# One team may just be lucky, so we train 50 of each kind, and count where they end.

# %%
fixed, fixed_tables = zip(*[two_tables(False) for _ in range(TEAMS)], strict=True)
both, both_tables = zip(*[two_tables(True) for _ in range(TEAMS)], strict=True)
endings = {
    "beside a fixed teammate": np.array(fixed),
    "two learners": np.array(both),
    "one table for both": np.array([one_table() for _ in range(TEAMS)]),
}
for name, rewards in endings.items():
    counts = [f"{(rewards == reward).sum()} end on {reward}" for reward in np.unique(rewards)]
    print(f"{name}: of {TEAMS} teams,", ", ".join(counts))

# %% [markdown]
# To see why, look inside my table as it learns. Each line is the mean over the teams.

# %%
my_table = {
    "beside a fixed teammate": np.mean(fixed_tables, axis=0)[:, 0],
    "two learners": np.mean(both_tables, axis=0)[:, 0],
}
figure, axes = plt.subplots(1, 2, figsize=(9.5, 3.8), layout="constrained")
for axis, (name, q) in zip(axes, my_table.items(), strict=True):
    for a, colour in enumerate(["goldenrod", "slategrey", "saddlebrown"]):
        axis.plot(q[:, a], color=colour, label=f"Q({NAMES[a]})")
    axis.set(title=name, xlabel="games played")
axes[0].set_ylabel("my estimate of an action's reward")
axes[1].legend()
figure.savefig("lesson1.png")

# %% [markdown]
# ## What the picture shows
#
# On the left, my estimates settle on the first column of the game, and I play gold. This is the
# Q-learning that you know.
#
# On the right, the same code chases a moving answer. My table can't tell what the teammate did, so
# it learns each row's mean over the teammate's *present* habits. That causes two problems, which
# run through the whole course.
#
# 1. **A teammate's exploring looks like my mistake.** Beside a random teammate, gold is worth (11 −
#    30 + 0) / 3, which is less than bronze. So we both give up on gold, and from then on it really
#    is worthless to try it alone.
# 2. **What I have learned goes out of date.** Silver starts out nearly as bad as gold. As the
#    teammate settles on bronze, silver comes to be worth 6, though the game hasn't changed. My
#    estimate lags behind, since by then I seldom try silver, and most teams end on 5. A task that
#    shifts like this is called *non-stationary*, and Q-learning's guarantee doesn't cover it.
#
# More exploring at the end might lead from bronze up to silver, but would hardly lead on to gold.
# Two silvers are an *equilibrium*: a pair of actions from which neither agent gains by changing
# alone.
#
# One table for both has neither problem. But somebody has to choose for the whole team, and with 10
# agents that table has 3¹⁰ = 59,049 entries for each state. The course heads for a middle way, in
# which each agent chooses alone, but watches what its teammates do.
#
# Every lesson ends by checking its own claims against what it has just measured.

# %%
silver = my_table["two learners"][:, NAMES.index("silver")]
claims = {
    "beside a fixed teammate, every learner gets 11": (np.array(fixed) == 11).all(),
    "two learners get 11 in under a tenth of the teams": (np.array(both) == 11).mean() < 0.1,
    "most teams of two learners end on 5": (np.array(both) == 5).mean() > 0.5,
    "their Q(silver) falls below -3, then rises above 0, but stays below 5": (
        silver.min() < -3 and 0 < silver[-1] < 5
    ),
    "one table for both always gets 11": (endings["one table for both"] == 11).all(),
}
for claim, holds in claims.items():
    print("holds:" if holds else "FAILS:", claim)
plt.show()

# %% [markdown]
# ## Discuss
#
# 1. Would the two learners find gold if they explored for ever, with ε = 1?
# 2. Suppose that each table kept the *best* reward ever seen for an action, and not the mean. What
#    would happen here? What if the rewards were noisy?
# 3. Suppose that I am told u after each game, and learn Q(a, u). What is still missing when I have
#    to choose a?
#
# **Exercises:** `q_update` and `equilibria`, in [exercises.py](exercises/exercises.py).

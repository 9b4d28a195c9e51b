# %% [markdown]
# # 3. DQN by hand
#
# **How does a network learn Q-values, and how can we tell that the code is right?**
#
# ## The idea
#
# A *deep Q-network*, or DQN (Mnih and others, 2015), is Q-learning with lesson 2's network in the
# place of the table. Its input is the *observation* φ, the numbers that the agent sees, and it has
# an output Q(φ, a) for each action a. For this lesson there is only one agent.
#
# One play of a task, from start to end, is an *episode*. Each step of it gives a *transition*: the
# observation φ, the action a, the reward r, and the next observation φ′. The target y is lesson
# 1's. The gap between y and Q compares two estimates that are one step apart in time, so it is
# called the *temporal-difference* error, or *TD error*. Its mean square is the *TD loss*:
#
# $$
# y = r + \gamma\, c \max_{a'} Q_{\text{slow}}(\phi', a') \qquad J^{TD} =
# \mathrm{mean}\,(y - Q(\phi, a))^2
# $$
#
# Three things in this recipe are new.
#
# - **A replay.** Steps in a row are much alike, and a network that learns from them alone may
#   forget the rest of the task. So we keep recent transitions in a store, the *replay*, and draw
#   each batch from it at random.
# - **A target network.** Changing the weights changes Q(φ′) too, so the network would chase its own
#   changes. We take y from a second copy, Q_slow, which after each update moves a small share η of
#   the way toward Q.
# - **The flag c**, which is 0 if nothing follows the step, and otherwise 1. An episode can stop in
#   two ways. At a *termination*, the task is over, and c = 0. At a *truncation*, we only stopped
#   watching because time ran out. The agent sees no clock, so that state is worth as much as any
#   other like it, and c = 1.
#
# ![The agent fills a replay, and learns from batches of it](../docs/lessons/diagram3.png)
#
# A learner with a bug seldom crashes. It just learns less, and you can't tell whether the code or
# the task is to blame. So we first try it on *probe tasks*, which are so small that we know their
# true values, and which each test one thing.
#
# ## Predict
#
# With γ = 0.9, work out the true value of the first step of each probe.
#
# 1. *One step.* It pays 1, and the episode ends.
# 2. *A choice.* You see a coin. Action 0 pays 1 on heads and −1 on tails, and action 1 the reverse.
# 3. *Two steps.* The first pays nothing. The second pays 1, and the episode ends.
# 4. *For ever.* Every step pays 1, but we stop watching after 10 steps.
#
# Later we train without the replay, and without the target network. Which will be missed more?
#
# ## The experiment
#
# A task says how many actions it has, how it starts, and what a step does. The last class is a real
# task: to find the corner of a room, without walking into the pond in its middle. The corner pays
# 1 and the pond −1, and either ends the episode. Every other step pays 0.

# %%
import os
from collections import deque

import autograd.numpy as anp
import matplotlib.pyplot as plt
import numpy as np
from autograd import grad
from matplotlib.animation import FuncAnimation

from tinyiborm.engine.mlp import MLP
from tinyiborm.engine.optim import Adam

SEED, QUICK = int(os.getenv("SEED", "0")), bool(os.getenv("QUICK"))


class OneStep:
    actions, time_limit = 1, 10

    def start(self, rng):
        return np.array([1.0])

    def step(self, seen, action):
        """Returns the next observation, the reward, and whether that was a termination."""
        return seen, 1, True


class Choice(OneStep):
    actions = 2

    def start(self, rng):
        return rng.choice([1.0, -1.0], size=1)  # Heads is 1.

    def step(self, seen, action):
        return seen, (seen[0] if action == 0 else -seen[0]), True


class TwoSteps(OneStep):
    def step(self, seen, action):
        return (-seen, 0, False) if seen[0] == 1 else (seen, 1, True)


class ForEver(OneStep):
    def step(self, seen, action):
        return seen, 1, False


class Room:
    """The agent sees its x and y, which run from -1 to 1. The goal is the top right corner."""

    actions, time_limit = 4, 30
    moves = 0.2 * np.array([[1, 0], [-1, 0], [0, 1], [0, -1]])

    def start(self, rng):
        seen = rng.uniform(-1, 1, 2)
        return seen if np.linalg.norm(seen) > 0.4 and seen.min() < 0.6 else self.start(rng)

    def step(self, seen, action):
        after = (seen + self.moves[action]).clip(-1, 1)
        in_pond, at_goal = np.linalg.norm(after) < 0.4, after.min() > 0.6
        return after, float(at_goal) - float(in_pond), in_pond or at_goal


# %% [markdown]
# Here is the learner. It acts as in lesson 1, and learns as in lesson 2. The target y is worked out
# before `grad` is called, so it counts as a constant: we move Q toward y, and never y toward Q.

# %%
GAMMA, BATCH = 0.9, 32


class Dqn:
    def __init__(self, task, seed, replay_size=2000, eta=0.05):
        self.task, self.eta, self.rng = task, eta, np.random.default_rng(seed)
        self.network = MLP(len(task.start(self.rng)), 32, 32, task.actions)
        self.weights = {"q": self.network.init(self.rng, last_scale=0.1)}
        self.slow = self.weights["q"].copy()
        self.adam = Adam(self.weights)
        self.replay = deque(maxlen=replay_size)  # When it is full, the oldest transition goes.

    def q(self, seen):
        return self.network(self.weights["q"], seen)

    def act(self, seen, epsilon):
        if self.rng.random() < epsilon:
            return self.rng.integers(self.task.actions)
        return self.q(seen).argmax()

    def learn(self, rate):
        batch = [self.replay[row] for row in self.rng.integers(len(self.replay), size=BATCH)]
        seen, action, reward, after, c = map(np.array, zip(*batch, strict=True))
        y = reward + GAMMA * c * self.network(self.slow, after).max(axis=1)

        def td_loss(weights):
            taken = self.network(weights, seen)[np.arange(BATCH), action]
            return anp.mean((y - taken) ** 2)

        self.adam.step(self.weights, {"q": grad(td_loss)(self.weights["q"])}, rate)
        self.slow += self.eta * (self.weights["q"] - self.slow)


def train(agent, steps, watch=None, bug=False):
    """The loop: act, remember, learn. It calls `watch(agent)` 20 times on the way."""
    task = agent.task
    seen, clock = task.start(agent.rng), 0
    for step in range(1, steps + 1):
        left = 1 - step / steps  # Both ε and the learning rate fall as the run goes on.
        action = agent.act(seen, epsilon=max(0.1, left))
        after, reward, terminated = task.step(seen, action)
        clock += 1
        over = terminated or clock == task.time_limit
        c = not over if bug else not terminated  # The bug takes a truncation for a termination.
        agent.replay.append((seen, action, reward, after, c))
        if step > steps // 10:  # The first tenth of the run only fills the replay.
            agent.learn(rate=0.005 * left)
        seen, clock = (task.start(agent.rng), 0) if over else (after, clock)
        if watch and step % (steps // 20) == 0:
            watch(agent)
    return agent


# %% [markdown]
# Run the probes, once as they should be, and once with a classic bug.

# %%
probes = {OneStep: [1], Choice: [1, -1], TwoSteps: [GAMMA], ForEver: [1 / (1 - GAMMA)]}
passes = {False: [], True: []}
for probe, truth in probes.items():
    print(f"{probe.__name__}: the truth is {np.round(truth, 2)}")
    for bug in passes:
        steps = 20 if QUICK else 1500 if probe is ForEver else 300
        learned = train(Dqn(probe(), SEED), steps, bug=bug).q(np.array([1.0]))
        passes[bug].append(np.allclose(learned, truth, rtol=0.02))
        print(f"    {'with' if bug else 'without'} the bug, it learns {learned.round(2)}")

# %% [markdown]
# Only the last probe notices the bug, which tells us where to look. Now for the room. Twenty times
# in each run we stop and *test* the agent: it plays greedily, without learning, from 30 starts that
# training never drew. A plot of that score against time is a *learning curve*. We draw one for each
# of four seeds, and their mean in bold.

# %%
room, STEPS, RUNS = Room(), 20 if QUICK else 3000, 1 if QUICK else 4
starts = [room.start(rng) for rng in np.random.default_rng(SEED).spawn(2 if QUICK else 30)]
grid = np.stack(np.meshgrid(*[np.linspace(-1, 1, 41)] * 2), axis=-1)


def greedy_walk(agent, start):
    """Returns the path, and whether it ends at the goal."""
    path = [start]
    for _ in range(room.time_limit):
        after, reward, terminated = room.step(path[-1], agent.q(path[-1]).argmax())
        path.append(after)
        if terminated:
            break
    return np.array(path), reward > 0


def run(seed, settings):
    """Returns the learning curve, and for each of its points a map of the values and the paths."""
    curve, pictures = [], []

    def test(agent):
        paths, arrived = zip(*[greedy_walk(agent, start) for start in starts], strict=True)
        curve.append(100 * np.mean(arrived))
        pictures.append((agent.q(grid).max(axis=-1), paths))

    train(Dqn(room, seed, **settings), STEPS, watch=test)
    return curve, pictures


learners = {"DQN": {}, "no replay": {"replay_size": 1}, "no target network": {"eta": 1}}
times, curves, films, highest = np.arange(1, 21) * STEPS // 20, {}, {}, {}
figure, axes = plt.subplots(1, 3, figsize=(10.5, 3.3), sharey=True, layout="constrained")
for axis, (name, settings) in zip(axes, learners.items(), strict=True):
    runs = [run(RUNS * SEED + number, settings) for number in range(RUNS)]
    curves[name], films[name] = np.array([curve for curve, _ in runs]), runs[0][1]
    highest[name] = np.array([max(values.max() for values, _ in film) for _, film in runs])
    print(f"{name}: the runs end at {curves[name][:, -1].round()} % success")
    print(f"    the highest Q that each ever showed: {highest[name].round(1)}")
    axis.plot(times, curves[name].T, color="C0", alpha=0.3)
    axis.plot(times, curves[name].mean(axis=0), color="C0", linewidth=2.5)
    axis.set(title=name, xlabel="steps of training")
axes[0].set_ylabel("test success, %")
figure.savefig("lesson3.png")

# %% [markdown]
# Watch the first DQN learn. The colour is the value of each spot, max Q, and the lines are its
# greedy walks from ten of the test starts. Blue is below 1, and red above it.

# %%
screen, axis = plt.subplots(figsize=(4.8, 4), dpi=80)
maps = np.array([values for values, _ in films["DQN"]])
floor = (np.linalg.norm(grid, axis=-1) > 0.4) & (grid.min(axis=-1) < 0.6)  # Neither pond nor goal.
reach = abs(maps[:, floor] - 1).max()  # One scale covers every frame, and is white at 1.
shading = axis.imshow(maps[0], "RdBu_r", origin="lower", extent=(-1, 1, -1, 1))
shading.set_clim(1 - reach, 1 + reach)
screen.colorbar(shading, label="max Q")
axis.add_patch(plt.Circle((0, 0), 0.4, color="lightgrey"))
axis.add_patch(plt.Rectangle((0.6, 0.6), 0.4, 0.4, color="gold"))
axis.text(0, 0, "pond: −1", ha="center", va="center")
axis.text(0.8, 0.9, "goal: 1", ha="center", va="center")
lines = [axis.plot([], [], "o-", color="black", markevery=[0])[0] for _ in starts[:10]]


def draw(frame):
    values, paths = films["DQN"][frame]
    shading.set_data(values)
    for line, path in zip(lines, paths, strict=False):
        line.set_data(*path.T)
    axis.set_title(f"after {times[frame]} steps")


film = FuncAnimation(screen, draw, frames=2 if QUICK else 20, interval=400)
film.save("lesson3.gif", writer="pillow")
plt.close(screen)
plt.rcParams["animation.html"] = "jshtml"  # With this, a notebook plays the film.
film  # noqa: B018

# %% [markdown]
# ## What the picture shows
#
# The only gain is the goal's 1, so no true value is above 1. A step into the pond is worth −1, but
# the map shows each spot's best action, which avoids it. By the end of the animation the values
# slope up toward the goal, and the walks follow them around the pond. Earlier, some values are well
# above 1, since the max picks out whichever estimate errs upward.
#
# Without a target network, such errors can feed on themselves. In most runs Q grows to many times
# its true limit, and the agent is lost. With `SEED` at 0, that happened to all four of ours. With
# `SEED` at 1, one of the four ended at 97%, so a single run could have hidden the fault. The replay
# is missed less. In this small room, a learner that has only its newest step still learns, though
# more slowly and less steadily.
#
# The library's `dqn` is this loop. It plays many episodes at once, and all the agents of a team
# share one network and one replay, while each acts on its own observation.

# %%
final = {name: curve[:, -1].mean() for name, curve in curves.items()}
claims = {
    "the learner passes all four probes": all(passes[False]),
    "the bug fails the last probe, and no other": passes[True] == [True, True, True, False],
    "DQN ends above 90% success in the room": final["DQN"] > 90,
    "without a replay, it ends lower, but above 50%": 50 < final["no replay"] < final["DQN"],
    "the film's values pass 1.2 on the way": maps[:, floor].max() > 1.2,
    "with a target network, Q stays below 4 in every run": highest["DQN"].max() < 4,
    "without one, Q passes 10 in most runs": (highest["no target network"] > 10).mean() > 0.5,
    "and the runs end over 15 points lower": final["no target network"] < final["DQN"] - 15,
}
for claim, holds in claims.items():
    print("holds:" if holds else "FAILS:", claim)
plt.show()

# %% [markdown]
# ## Discuss
#
# 1. Put in another bug: leave γ out of the target, or take the mean over actions in place of the
#    max. Which probes notice? If none does, write one that would.
# 2. Suppose that the agent could see a clock, and the time limit were one of the rules. What should
#    c be when time runs out?
# 3. A replay holds old transitions. Why is that harmless in the room, and a problem beside a
#    teammate that learns?
#
# **Exercise:** `double_target`, in [exercises.py](exercises/exercises.py). The max of several noisy
# estimates tends to be too high. *Double Q-learning* lets Q choose the next action, and Q_slow say
# what it is worth.

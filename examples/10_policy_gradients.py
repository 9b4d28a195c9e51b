# %% [markdown]
# # 10. Policy gradients, up to PPO
#
# **So far a policy has been a by-product of Q-values. Can we learn the policy itself?**
#
# ## The idea
#
# Let a network, the *actor*, give a logit for each action, and let the softmax turn those into
# chances π(a | φ). The agent *draws* its action from π, so it explores with no need for ε. We want
# to climb the mean return, so we need its gradient ∇ by the actor's weights.
#
# Begin with a *bandit*: a task with one state and one step, in which action a pays R(a) on average.
# The weights change only the chances, and not what an action pays:
#
# $$
# \mathbb{E}[\text{return}] = \sum_a \pi(a)\, R(a) \qquad
# \nabla\, \mathbb{E}[\text{return}] = \sum_a R(a)\, \nabla \pi(a)
# $$
#
# We can't work out that sum, since we only see what the drawn actions pay. But a sum whose terms
# are weighted by π is a mean over draws, and we can bring it into that form. By the chain rule,
# ∇ ln π = ∇π / π. So ∇π = π ∇ ln π, and
#
# $$
# \nabla\, \mathbb{E}[\text{return}] = \sum_a \pi(a)\, R(a)\, \nabla \ln \pi(a) =
# \mathbb{E}\,[R(a)\, \nabla \ln \pi(a)]
# $$
#
# Now we can estimate it by playing: draw some actions, multiply each one's ∇ ln π by what it paid,
# and take the mean. To climb this *policy gradient* is *REINFORCE* (Williams, 1992). It makes each
# action that was taken more likely, in proportion to how well things went.
#
# ## Predict
#
# Our bandit's five actions pay 5, 5.25, 5.5, 5.75 and 6 on average, with noise of size 1. A learner
# gets 40 batches of 16 tries. How sure of the best action will REINFORCE become? Would anything
# change if every action paid 5.5 less?
#
# ## The experiment
#
# ### REINFORCE
#
# With one state, the actor is just five logits. We train 100 learners at once, a row for each.
# Let ρ = π(a) / π_old(a) say how much likelier an action has become since it was played, and let A
# be its reward. Before the first step ρ is 1, and the gradient of ρA is A ∇ ln π. So we let
# autograd climb the mean of ρA. Lesson 9 warned against trusting one setting, so we try six
# learning rates. The options `baseline`, `steps` and `clip` are for the sections that follow.

# %%
import os

import autograd.numpy as anp
import matplotlib.pyplot as plt
import numpy as np
import yours
from autograd import grad

import tinyiborm

SEED, QUICK = int(os.getenv("SEED", "0")), bool(os.getenv("QUICK"))
rng = np.random.default_rng(SEED)
PAYS, LEARNERS, TRIES, BATCHES = np.linspace(5, 6, 5), 100, 16, 2 if QUICK else 40


def chances(logits: np.ndarray) -> np.ndarray:
    odds = anp.exp(logits - anp.max(logits, axis=1, keepdims=True))
    return odds / anp.sum(odds, axis=1, keepdims=True)


def objective(logits, old, actions, advantages, clip) -> float:
    taken = np.arange(LEARNERS)[:, None], actions
    ratio = chances(logits)[taken] / old[taken]
    gain = ratio * advantages
    if clip:
        gain = anp.minimum(gain, anp.clip(ratio, 0.8, 1.2) * advantages)
    return anp.sum(gain) / TRIES  # Each learner climbs the mean over its own tries.


def learn(rate: float, baseline: bool = False, steps: int = 1, clip: bool = False) -> np.ndarray:
    """Returns the chance that each learner gives the best action in the end."""
    logits = np.zeros((LEARNERS, len(PAYS)))
    for _ in range(BATCHES):
        old = chances(logits)
        actions = np.array([rng.choice(len(PAYS), TRIES, p=row) for row in old])
        rewards = PAYS[actions] + rng.normal(size=actions.shape)
        advantages = rewards - rewards.mean(axis=1, keepdims=True) if baseline else rewards
        for _ in range(steps):
            logits = logits + rate * grad(objective)(logits, old, actions, advantages, clip)
    return chances(logits)[:, -1]


rates, ends = [0.03, 0.1, 0.3, 1, 3, 10], {}


def try_out(name: str, **settings) -> None:
    ends[name] = np.array([learn(rate, **settings) for rate in rates])
    print(f"{name}: mean chance of the best action, by rate {ends[name].mean(axis=1).round(2)}")


try_out("REINFORCE")

# %% [markdown]
# No rate does well. Three changes lead from here to today's most common method.
#
# ### First change: a baseline
#
# All the rewards are high, so every action that happens to be drawn is pushed up, and luck decides.
# Let A be the *advantage* instead: the reward less a *baseline*, which is the reward that we
# expected. The mean gradient stays the same, and its noise falls. Our baseline is the batch's mean.

# %%
try_out("with a baseline", baseline=True)

# %% [markdown]
# ### Second change: more steps, with a limit
#
# The gradient only holds for the policy that played, so there is no replay. Yet playing is costly,
# and we would like several steps from each batch. But to climb ρA for long stakes everything on one
# batch's luck. *Proximal policy optimisation*, or PPO (Schulman and others, 2017), stops paying for
# a change of more than a fifth:
#
# $$\mathrm{mean}\, \min(\rho A,\ \mathrm{clip}(\rho, 0.8, 1.2)\, A)$$

# %%
ratios = np.linspace(0.4, 1.6, 121)
figure, axes = plt.subplots(1, 2, figsize=(8, 3), layout="constrained")
for axis, (title, a) in zip(axes, {"a good action": 1, "a bad action": -1}.items(), strict=True):
    axis.plot(ratios, ratios * a, ":", color="0.4", label="ρA")
    axis.plot(ratios, np.minimum(ratios * a, ratios.clip(0.8, 1.2) * a), label="PPO's objective")
    axis.plot(1, a, "ko", label="before the first step")
    axis.set(title=f"{title}: A = {a}", xlabel="ρ", xticks=[0.4, 0.8, 1, 1.2, 1.6])
axes[0].legend()
figure.savefig("lesson10-clip.png")

# %% [markdown]
# Where the line is flat, there is no gradient. A good action stops earning once ρ passes 1.2, and a
# bad one once ρ falls below 0.8. A move the wrong way always counts in full, since the min takes
# the worse term.
#
# We try 20 steps on each batch, without the clip and with it. Predict again: which of our four
# learners does best at its best rate? Which cares least about the rate?

# %%
try_out("20 steps a batch", baseline=True, steps=20)
try_out("PPO: 20 steps, clipped", baseline=True, steps=20, clip=True)

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
for name, found in ends.items():
    left.semilogx(rates, found.mean(axis=1), "o-", label=name)
    right.semilogx(rates, 100 * (found < 0.01).mean(axis=1), "o-")
left.set(xlabel="learning rate", ylabel="mean chance of the best action")
right.set(xlabel="learning rate", ylabel="learners that gave up on it, %")
figure.legend(loc="outside lower center", ncols=4)
figure.savefig("lesson10.png")

# %% [markdown]
# ### Third change: a critic, for tasks with states
#
# With many steps, a whole episode takes the place of the action. Its chance is a product, of π for
# each action and of the task's own chance for each move. The logarithm turns that into a sum, and
# the task's terms have no gradient, since the weights aren't in them. What is left is one ∇ ln π
# for each step, so we needn't know the task's rules. And an action can't change the rewards that
# came before it, so its term needs only the return that followed it. Call that A. The *policy
# gradient* of the undiscounted return is then in proportion to a mean over the steps played:
#
# $$\nabla\, \mathbb{E}[\text{return}] \propto \mathbb{E}\,[A\, \nabla \ln \pi(a \mid \phi)]$$
#
# Here too we subtract a baseline, which now depends on the state. A second network V(φ) learns it.
# That is called a *critic*, though it has nothing to do with lesson 6's. Its TD error δ is a quick
# guess at the advantage, which is wrong where V is. The full return is right on average, but noisy.
# *Generalised advantage estimation*, or GAE, blends the two by a number λ from 0 to 1, which is
# unrelated to IBORM's λs:
#
# $$
# \delta^t = r^t + \gamma\, c\, V(\phi^{t+1}) - V(\phi^t) \qquad A^t = \delta^t + \gamma \lambda\,
# \delta^{t+1} + (\gamma \lambda)^2\, \delta^{t+2} + \dots
# $$
#
# ![The actor plays, the critic judges, and the actor improves](../docs/lessons/diagram10.png)
#
# ### Train with your own functions
#
# Now build two learners from this lesson's three exercises. For `policy_gradient`, you will
# differentiate ln π for a softmax of logits l:
#
# $$\ln \pi(a) = l_a - \ln \sum_k e^{l_k}$$
#
# The task is a corridor of eight cells. The agent starts at the left end, steps left or right, and
# is paid 1 for leaving at the right end. The actor and the critic are tables, with a row for each
# cell. Both learners below use your `advantages`. One takes a single step along your
# `policy_gradient`, and the other takes ten steps up your `ppo_objective`.
#
# This cell draws its picture once you have solved all three. No other cell needs them.

# %%
CELLS, LIMIT, GAMMA, RATE = 8, 100, 0.9, 10.0


def walk(logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One episode: the cells, with the one that it ends in, and the actions. Action 1 is right."""
    cells, actions, rightward = [0], [], chances(logits)[:, 1]
    while cells[-1] < CELLS and len(actions) < LIMIT:
        actions.append(int(rng.random() < rightward[cells[-1]]))
        cells.append(max(0, cells[-1] + 2 * actions[-1] - 1))
    return np.array(cells), np.array(actions)


def learn_corridor(ppo: bool) -> list[int]:
    """Returns the length of each episode. A batch is one episode."""
    logits, values, lengths = np.zeros((CELLS, 2)), np.zeros(CELLS + 1), []
    for _ in range(BATCHES):
        cells, actions = walk(logits)
        advantage = mine.advantages(1.0 * (cells[1:] == CELLS), values[cells], GAMMA, 0.8)
        cells = cells[:-1]
        old = chances(logits)[cells, actions]
        for cell in np.unique(cells):
            here = cells == cell
            values[cell] += 0.3 * advantage[here].mean()  # The critic moves toward V + A.
            if not ppo:  # Each cell is a bandit of its own, and counts by its share of the steps.
                slope = mine.policy_gradient(logits[cell], actions[here], advantage[here])
                logits[cell] += RATE * here.mean() * slope
        for _ in range(10 if ppo else 0):
            slopes = grad(mine.ppo_objective)(logits[cells], actions, old, advantage, 0.2)
            np.add.at(logits, cells, RATE * slopes)  # Each step's slope goes to its cell's row.
        lengths.append(len(actions))
    return lengths


if mine := yours.answers("policy_gradient", "advantages", "ppo_objective"):
    figure, axis = plt.subplots(figsize=(6, 3.2), layout="constrained")
    lengths = {}
    for name, ppo in ("your policy gradient", False), ("your PPO", True):
        lengths[name] = np.mean([learn_corridor(ppo) for _ in range(10)], axis=0)
        axis.plot(lengths[name], label=name)
    axis.axhline(CELLS, color="0.4", linestyle=":", label="the shortest way")
    axis.set(xlabel="episode", ylabel="steps, as a mean of ten learners", ylim=0)
    axis.legend()
    figure.savefig("lesson10-yours.png")

# %% [markdown]
# ### The package's PPO
#
# The package's `ppo` climbs the same clipped objective, with the same GAE. But it is not just the
# toy with networks in place of tables. Like every PPO in real use, it differs in many details:
#
# - **Its steps.** It uses Adam, with a learning rate that falls to 0 over the run. It shuffles a
#   batch of thousands of transitions, and takes a step on each *minibatch* of 512. One pass through
#   the batch is an *epoch*. On foraging the default is a single epoch, since playing is cheap here.
# - **Its scales.** It *standardises* the advantages: it subtracts their mean, and divides by their
#   standard deviation. The critic predicts standardised returns, so the size of the rewards hardly
#   matters. On foraging, and on tasks of your own, the observations are standardised too.
# - **Its entropy bonus.** The objective also rewards the entropy of π, so that the actor doesn't
#   settle too soon. The weight of this bonus falls to 0 too. On some tasks, though not on foraging,
#   the weight is raised while the entropy is too low.
# - **Its wait for a first reward.** While all steps are rewarded alike, the advantages are only the
#   critic's errors, and so it ignores them. Meanwhile it explores further, by often keeping to one
#   action for many steps.
# - **Its team.** All agents share one actor and one critic, and here they learn from the team's
#   reward.
#
# The wait and the raised bonus are our own additions, and PPO's paper has neither. Its default
# settings for foraging were tuned on foraging.
#
# We return to foraging. On this board, `2s` means a sight of two cells, and `coop` that every food
# takes both players. A player that sees so little needs a memory. Ours is `history=3`: its last
# three observations, each with its own action before it. We give DQN the same. Which will cope
# better?

# %%
shared = {"env": "foraging-2s-8x8-2p-2f-coop", "history": 3, "seed": SEED}
shared |= {"steps": 3000 if QUICK else 600_000}
runs, scores = {}, {}
for algo in ("ppo", "dqn"):
    runs[algo] = tinyiborm.train(algo, **shared)
    scores[algo] = tinyiborm.evaluate(runs[algo], episodes=10 if QUICK else 500)["team_return"]
    print(f"{algo}: the team collects {scores[algo]:.2f} of the food")
metrics = ["team_return", "td_loss", "policy_loss", "value_loss", "entropy", "clip_fraction"]
tinyiborm.plot(list(runs.values()), "lesson10-curves.png", only=metrics)

# %% [markdown]
# ## What the picture shows
#
# On the bandit, the baseline matters most. Without it no learning rate does well: a small one
# learns little, and with a large one many learners give up on the best action, whose chance falls
# below 1%. An action that is no longer drawn can't prove itself.
#
# At their best rates, the other three are about equally good. What the clip buys is *safety*.
# Twenty plain steps do well only in a narrow range of rates, and beyond it they bet on early luck.
# With the clip, a wide range will do. On a new task, where you don't know the best rate, that is
# worth a lot.
#
# In the corridor, both of your learners come close to the shortest way. PPO needs fewer episodes,
# since it takes ten steps on each. We didn't tune their shared learning rate.
#
# The last picture has the learning curves on foraging, and then each method's losses. The TD loss
# is DQN's, the policy loss is that of PPO's actor, and the value loss is that of its critic. Note
# that no loss tells you how well a team plays. PPO's entropy starts at ln 6 = 1.79, that of six
# equally likely actions, and falls as PPO makes up its mind. The *clip fraction* is the share of
# transitions whose ρ lies outside 0.8 to 1.2. It shows that the clip acts even in a single epoch.
#
# Both methods learn the task, and PPO ends a little ahead. This is one run of each, with default
# settings, so remember lesson 9: it doesn't show which is the better method.

# %%
best = {name: found.mean(axis=1) for name, found in ends.items()}
good_rates = {name: (found > 0.85).sum() for name, found in best.items()}
with_baseline = [found.max() for name, found in best.items() if name != "REINFORCE"]
claims = {
    "without a baseline, no rate reaches 0.6": best["REINFORCE"].max() < 0.6,
    "the other three all pass 0.85 at their best rates": min(with_baseline) > 0.85,
    "PPO does so at more rates than either of the others": (
        good_rates.pop("PPO: 20 steps, clipped") > max(good_rates.values())
    ),
    "with limited sight, both collect over 0.8, and ppo more": 0.8 < scores["dqn"] < scores["ppo"],
}
if mine:
    claims["your two learners end with under 13 steps in an episode"] = all(
        steps[-5:].mean() < 13 for steps in lengths.values()
    )
    claims["your PPO takes fewer steps in its first 15 episodes"] = (
        lengths["your PPO"][:15].sum() < lengths["your policy gradient"][:15].sum()
    )
for claim, holds in claims.items():
    print("holds:" if holds else "FAILS:", claim)
plt.show()

# %% [markdown]
# ## Discuss
#
# 1. Why does a baseline leave the mean gradient as it is?
# 2. What does GAE's advantage come to at λ = 0, and at λ = 1?
# 3. Why can DQN learn from a replay of old transitions, when PPO can't?
#
# **Exercises:** `policy_gradient`, `advantages` and `ppo_objective`, in
# [exercises.py](exercises/exercises.py). Then run this lesson's corridor again.

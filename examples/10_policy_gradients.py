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
# ### The gradient of a mean
#
# Begin with one state and one step, in which action a pays R(a) on average. The mean return is a
# sum over the actions. The weights change only the chances, and not what an action pays:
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
# and take the mean. As an exercise, you will differentiate ln π for a softmax of logits l:
#
# $$\ln \pi(a) = l_a - \ln \sum_k e^{l_k}$$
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
# To climb it is *REINFORCE* (Williams, 1992). It makes each action that was taken more likely, in
# proportion to how well things went.
#
# ### From there to PPO
#
# Three changes lead to today's most common method.
#
# **1. A baseline.** If all returns are high, every action that happens to be drawn is pushed up,
# and luck decides. So let A be the *advantage*: the return less a *baseline*, which is the return
# that we expected. The mean gradient stays the same, and its noise falls.
#
# **2. A critic.** In a task with states, a second network V(φ) learns that baseline. It too is
# called a *critic*, though it has nothing to do with lesson 6's. Its TD error δ is a quick guess at
# the advantage, which is wrong where V is. The full return is right on average, but noisy.
# *Generalised advantage estimation*, or GAE, blends the two by a number λ from 0 to 1, which is
# unrelated to IBORM's λs:
#
# $$
# \delta^t = r^t + \gamma\, c\, V(\phi^{t+1}) - V(\phi^t) \qquad A^t = \delta^t + \gamma \lambda\,
# \delta^{t+1} + (\gamma \lambda)^2\, \delta^{t+2} + \dots
# $$
#
# **3. A limit on each change.** The gradient only holds for the policy that played, so there is no
# replay. Yet playing is costly, and we would like several steps from each batch. Let ρ = π(a | φ) /
# π_old(a | φ) say how much likelier an action has become since it was played. The mean of ρA has
# the policy gradient at first, but climbing it for long stakes everything on one batch's luck.
# *Proximal policy optimisation*, or PPO (Schulman and others, 2017), stops paying for a change of
# more than a fifth:
#
# $$\mathrm{mean}\, \min(\rho A,\ \mathrm{clip}(\rho, 0.8, 1.2)\, A)$$
#
# Read it by the sign of A. A good action stops earning once ρ passes 1.2, and a bad one once ρ
# falls below 0.8. A move the wrong way always counts in full, since the min takes the worse term.
#
# ![The actor plays, the critic judges, and the actor improves](../docs/lessons/diagram10.png)
#
# ## Predict
#
# We first try a *bandit*, a task with one state and one step. Its five actions pay 5, 5.25, 5.5,
# 5.75 and 6 on average, with noise of size 1. Each learner gets 40 batches of 16 tries. We try
# REINFORCE; the same with a baseline; then 20 steps on each batch; and then 20 steps with PPO's
# clip. After lesson 9, we give each the same six learning rates. Which does best at its best rate?
# Which cares least about the rate?
#
# Then we return to foraging, but let each player see only two cells around itself. Will PPO or DQN
# cope better?
#
# ## The experiment
#
# With one state, the actor is just five logits, and the critic is the batch's mean reward. We train
# 100 learners of each kind at once, a row for each.

# %%
import os

import autograd.numpy as anp
import matplotlib.pyplot as plt
import numpy as np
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


def learn(rate: float, baseline: bool = True, steps: int = 1, clip: bool = False) -> np.ndarray:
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


kinds = {
    "REINFORCE": {"baseline": False},
    "with a baseline": {},
    "20 steps a batch": {"steps": 20},
    "PPO: 20 steps, clipped": {"steps": 20, "clip": True},
}
rates, best = [0.03, 0.1, 0.3, 1, 3, 10], {}
figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
for name, settings in kinds.items():
    ends = np.array([learn(rate, **settings) for rate in rates])
    best[name] = ends.mean(axis=1)
    print(f"{name}: mean chance of the best action, by rate {best[name].round(2)}")
    left.semilogx(rates, best[name], "o-", label=name)
    right.semilogx(rates, 100 * (ends < 0.01).mean(axis=1), "o-")
left.set(xlabel="learning rate", ylabel="mean chance of the best action")
right.set(xlabel="learning rate", ylabel="learners that gave up on it, %")
figure.legend(loc="outside lower center", ncols=4)
figure.savefig("lesson10.png")

# %% [markdown]
# The library's `ppo` is this with networks, a critic and GAE. It also pays the actor a small bonus
# for the entropy of π, so that it doesn't settle too soon. It is tested as it trains, by drawing
# its actions.
#
# On this board, `2s` means a sight of two cells, and `coop` that every food takes both players. A
# player that sees so little needs a memory. Ours is `history=3`: its last three observations, each
# with its own action before it. We give DQN the same.

# %%
shared = {"env": "foraging-2s-8x8-2p-2f-coop", "history": 3, "seed": SEED}
shared |= {"steps": 3000 if QUICK else 600_000}
runs, scores = {}, {}
for algo in ("ppo", "dqn"):
    runs[algo] = tinyiborm.train(algo, **shared)
    scores[algo] = tinyiborm.evaluate(runs[algo], episodes=10 if QUICK else 500)["team_return"]
    print(f"{algo}: the team collects {scores[algo]:.2f} of the food")
tinyiborm.plot(list(runs.values()), "lesson10-curves.png")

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
# The second picture has the learning curves on foraging, and then the terms of each method's loss.
# The policy loss is the actor's, and the value loss the critic's. PPO's entropy starts at ln 6 =
# 1.79, that of six equally likely actions, and falls as it makes up its mind. Note that no loss
# tells you how well a team plays.
#
# Both methods learn the task, and PPO ends a little ahead. This is one run of each, with default
# settings, so remember lesson 9: it doesn't show which is the better method.

# %%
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
# [exercises.py](exercises/exercises.py).

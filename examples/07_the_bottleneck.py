# %% [markdown]
# # 7. The information bottleneck
#
# **Watching a teammate also shows me much that doesn't matter. Can a summary keep what it is doing,
# and drop the rest?**
#
# ## The idea
#
# Let x be all that an agent sees of one teammate's last move, and u the action behind that move.
# Lesson 5 handed x to G as it was. Now a small network, the *encoder*, first turns x into a few
# numbers z, the *code*. Its last step is tanh, which squeezes each number into the range −1 to 1.
# What should teach it? We will meet three answers.
#
# **SMADRON** is SMADQN with such an encoder, after the opponent network DRON of He and others
# (2016). It adds a *classifier*, a network that has to name u from z alone. In training we know the
# true u. The classifier's outputs l, called *logits*, become probabilities through the *softmax*,
# and its loss is the *cross-entropy*, its mean surprise at the truth:
#
# $$p(u \mid z) = \frac{e^{l_u}}{\sum_k e^{l_k}} \qquad J^{CE} = -\mathrm{mean} \ln p(u \mid z)$$
#
# So ln p is the true action's logit less the log-sum-exp of all the logits. Work that out as in
# lesson 6, and give each row of a batch its own largest score m.
#
# The encoder learns from this and from the TD loss, in the sum J^CE + λ1 J^TD. The *weight* λ1 is a
# number that we choose: the larger it is, the more the TD loss counts. Nothing tells it to leave
# anything out.
#
# **IBORM** (Jin, Wei, Yuan and Zhang, 2021) stands for *information-bottleneck-based other agents'
# behaviour representation learning for multi-agent reinforcement learning*. It adds the
# *information bottleneck* of Tishby, Pereira and Bialek (1999): say as little as possible about x,
# and as much as possible about u. It measures each with one of lesson 6's critics, and gives them
# the weights λ2 and λ3.
#
# $$L = J^{CE} + \lambda_1 J^{TD} + \lambda_2\, I(x; z) - \lambda_3\, I(z; u)$$
#
# There is a catch. A critic gives a bound from *below*. To push that down, the encoder needn't drop
# anything: it may just hide it from the critic.
#
# **`iborm-vib`**, our extension after the *variational information bottleneck* of Alemi and others
# (2017), uses a bound from *above*. The encoder gives a signal μ, and the classifier reads z = μ +
# noise, with Gaussian noise of size 1. A signal of a given strength can only carry so much through
# such noise. That limit is called the *rate*, and it takes the place of both critics' terms:
#
# $$I(x; z) \le \tfrac12 \sum_k \ln(1 + \mathrm{mean}\, \mu_k^2)$$
#
# That bounds what the classifier is told. G reads μ without the noise, so it could still pick up a
# detail that is too faint to count in the rate.
#
# ![The encoder sees the action's traces, and also badges](../docs/lessons/diagram7.png)
#
# ### A task where it could matter
#
# Lesson 4's task can be won by a convention, without watching anybody. So we change it in three
# ways:
#
# - *Strangers.* One agent learns. Three others walk to hidden targets, and it has to find the one
#   that is left.
# - *Headings.* x holds a stranger's last move, and the direction from there to each target. That is
#   enough to work out where it is going.
# - *Badges.* x also holds 64 random numbers, which the stranger wears for one episode. They mean
#   nothing.
#
# We add two *controls*, learners that are only there to be compared with. A *blind* learner, `dqn`,
# sees where the strangers stand, but gets no x. And since `iborm-vib` also has a far smaller λ1,
# and a code with fewer and smaller numbers, we make like changes to a *retuned* SMADRON, which has
# no bottleneck at all.
#
# ## Predict
#
# Badges can be ignored, so can they do any harm? Rank the five learners that face them: blind,
# SMADRON, IBORM, `iborm-vib` and retuned SMADRON.
#
# ## The experiment
#
# To see what a code keeps, we don't ask the critic, which the encoder was trained to fool. We swap
# the strangers' badges, and measure how far the code moves. That gives the share of the code's
# variance that is due to badges.

# %%
import os

import matplotlib.pyplot as plt
import numpy as np

import tinyiborm

SEED, QUICK = int(os.getenv("SEED", "0")), bool(os.getenv("QUICK"))
# The last two lines make a small, quick learner, as in lesson 5.
shared = {"agents": 4, "strangers": True, "behaviour": "headings", "seed": SEED}
shared |= {"episodes": 64 if QUICK else 10_000, "side_by_side": 32, "replay_size": 4000}
shared |= {"hidden1": 64, "hidden2": 64, "batch_size": 128, "update_every": 32}
retuned = {"lambda1": 0.3, "code_size": 8, "code_scale": 0.3}
learners = {
    "IBORM, no badges": {"algo": "iborm"},
    "blind": {"algo": "dqn", "badges": 64},
    "SMADRON": {"algo": "smadron", "badges": 64},
    "IBORM": {"algo": "iborm", "badges": 64},
    "iborm-vib": {"algo": "iborm-vib", "badges": 64},
    "SMADRON, retuned": {"algo": "smadron", "badges": 64} | retuned,
}


def badge_share(method) -> float:
    rng, task = np.random.default_rng(SEED), method.task
    task.reset(rng, 500)
    task.step(method.policy(task))  # Now there is a move to see.
    x = task.observe().behaviour.reshape(500 * 3, -1)  # Each row ends with its 64 badges.
    swapped = np.hstack([x[:, :-64], rng.permutation(x[:, -64:])])
    z, moved = method.encode(method.params, x), method.encode(method.params, swapped)
    return np.mean((z - moved) ** 2) / (2 * z.var(axis=0).mean())


success, steps, badges = {}, {}, {}
for name, settings in learners.items():
    run = tinyiborm.train(**shared, **settings)
    scores = tinyiborm.evaluate(run, episodes=100 if QUICK else 2000)
    success[name] = 100 * scores["success_rate"]
    steps[name] = scores["steps_over_optimal"] or np.nan  # It is None if no episode succeeded.
    print(f"{name}: {success[name]:.1f}% success, {steps[name]:.2f} times optimal", flush=True)
    if name not in ("IBORM, no badges", "blind"):
        badges[name] = 100 * badge_share(tinyiborm.load(run))
        print(f"    {badges[name]:.0f}% of its code is due to badges")

panels = {
    "test success, %": (success, 0, "%.0f"),
    "steps over optimal": (steps, 1, "%.2f"),
    "share of the code due to badges, %": (badges, 0, "%.0f"),
}
figure, axes = plt.subplots(1, 3, figsize=(11, 3.4), sharey=True, layout="constrained")
for axis, (label, (values, least, style)) in zip(axes, panels.items(), strict=True):
    colours = ["0.7" if name not in badges else "C0" for name in values]
    axis.bar_label(
        axis.barh(list(values), list(values.values()), color=colours), fmt=style, padding=3
    )
    axis.set(
        xlabel=label, xlim=(least, least + 1.15 * (np.nanmax([*values.values(), 1.1]) - least))
    )
axes[0].invert_yaxis()
figure.savefig("lesson7.png")

# %% [markdown]
# ## What the picture shows
#
# Read it from the top. The two grey rows never see a badge.
#
# 1. **Watching helps.** Without badges, IBORM takes nearly the best route. The blind learner
#    succeeds nearly as often, but takes far longer.
# 2. **Badges do harm.** They fill most of SMADRON's code, and it fails far more often than if it
#    were blind. The likely reason is that an episode's badges are unique. A network can use them to
#    memorise that episode's luck, which is of no use in the next.
# 3. **IBORM's bottleneck doesn't mend that.** Its code is still mostly badges, and it
#    scores as SMADRON does. Lesson 8 shows how weak its λ2 term is.
# 4. **`iborm-vib` does.** Its code is almost free of badges, and it gets much of the benefit of
#    watching.
# 5. **But so does the retuned SMADRON, with no bottleneck at all.** In our run with seed 0 it beats
#    `iborm-vib` on both scores, and with seed 1 it loses on both. Its code keeps a little more of
#    the badges, at no cost that we can see. So the settings are cure enough, most likely because
#    with a small λ1 the noisy TD loss has little say over the encoder.
#
# Without the last row we would have given the bottleneck the credit. These are single short
# runs, so read only the large gaps. [The full study](../docs/bottleneck.md) has five seeds, and
# tunes every method.

# %%
claims = {
    "watching shortens routes by over 0.3": steps["IBORM, no badges"] < steps["blind"] - 0.3,
    "with badges, SMADRON and IBORM are over 10 points worse than blind": (
        max(success["SMADRON"], success["IBORM"]) < success["blind"] - 10
    ),
    "badges make up over half of both their codes": min(badges["SMADRON"], badges["IBORM"]) > 50,
    "iborm-vib keeps least of the badges": min(badges, key=badges.get) == "iborm-vib",
    "it succeeds on over 90%, by shorter routes than blind": (
        success["iborm-vib"] > 90 and steps["iborm-vib"] < steps["blind"] - 0.2
    ),
    "so does retuned SMADRON": (
        success["SMADRON, retuned"] > 90 and steps["SMADRON, retuned"] < steps["blind"] - 0.2
    ),
}
for claim, holds in claims.items():
    print("holds:" if holds else "FAILS:", claim)
plt.show()

# %% [markdown]
# ## Discuss
#
# 1. Why does `iborm-vib` need the noise? What would the encoder do if we charged for μ², and added
#    none?
# 2. What will `iborm-vib` score if λ2 is made very large? Try it.
# 3. Suppose that in training a badge gave the stranger's target away, and in the test it didn't.
#    Would a bottleneck drop that badge?
#
# **Exercises:** `encode` and `cross_entropy`, in [exercises.py](exercises/exercises.py).

# %% [markdown]
# # 6. Measuring information with a network
#
# **We would like to boil a teammate's behaviour x down to a short summary z, which says much about
# its action and little else. How can we measure "says much about", from samples alone?**
#
# ## The idea
#
# The *entropy* H(x) = −E[ln p(x)] measures how unsure we are of x, where E is the mean over
# samples. Its unit is the *nat*: a fair coin has ln 2 = 0.69. The *conditional entropy* H(x | z) =
# −E[ln p(x | z)] is the doubt that is left once we have seen z. The *mutual information* is the
# doubt that went away. It is 0 only if x and z are independent.
#
# $$I(x; z) = H(x) - H(x \mid z) = \mathbb{E}\left[\ln \frac{p(x, z)}{p(x)\, p(z)}\right]$$
#
# We don't know these probabilities. But we can draw from both sides of the fraction. True pairs
# come from p(x, z). Give each z the x of another sample, and the *shuffled* pairs come from p(x)
# p(z). The more z says about x, the easier it is to tell the two kinds apart. Donsker and Varadhan
# made that exact. For any function T,
#
# $$I(x; z) \ge \mathbb{E}_{\text{true}}[T(x, z)] - \ln \mathbb{E}_{\text{shuffled}}[e^{T(x, z)}]$$
#
# The two sides are equal when T is the logarithm in the first equation: put it in, and the last
# term is ln 1. *Mutual information neural estimation*, or MINE (Belghazi and others, 2018), makes T
# a network, called the *critic*, and trains it to push the right side up.
#
# ![A critic scores true and shuffled pairs](../docs/lessons/diagram6.png)
#
# ### Log-sum-exp
#
# The last term takes the log of a mean of exponentials, and a computer can't do that as it is
# written: exp(710) is already too large for a float, and exp(−746) rounds to 0. The cure is called
# *log-sum-exp*. Take out the largest score m first:
#
# $$\ln \sum_k e^{T_k} = m + \ln \sum_k e^{T_k - m} \qquad m = \max_k T_k$$
#
# The two sides are equal, since exp(T) = exp(m) exp(T − m). But on the right no exponent is above
# 0, so nothing overflows, and one term is exactly 1, so the sum is never 0. For a mean of n terms,
# subtract ln n. You will need this again in the next lesson.
#
# ### A case with a known answer
#
# To test MINE, we need the truth. If x and z are Gaussian, and each of their d pairs
# of coordinates has correlation ρ, then
#
# $$I(x; z) = -\tfrac{d}{2} \ln(1 - \rho^2)$$
#
# ## Predict
#
# We set the true information to between 0 and 16 nats, and train a critic on batches of 128. Will
# its estimate follow the truth all the way? On which side will a barely trained critic err?
#
# ## The experiment
#
# Each estimate is made on fresh samples. On its own training samples, a critic could tell true
# pairs by heart. The library's `Mine` holds a critic: `fit` takes one step of Adam up the bound,
# and `estimate` gives the bound.

# %%
import os

import matplotlib.pyplot as plt
import numpy as np

from tinyiborm.engine.mine import Mine

SEED, QUICK = int(os.getenv("SEED", "0")), bool(os.getenv("QUICK"))
rng = np.random.default_rng(SEED)
D, CHECKPOINTS = 4, [2, 4] if QUICK else [20, 800]


def gaussians(nats: float, samples: int) -> tuple[np.ndarray, np.ndarray]:
    rho = np.sqrt(1 - np.exp(-2 * nats / D))
    x, noise = rng.normal(size=(2, samples, D))
    return x, rho * x + np.sqrt(1 - rho**2) * noise


def estimates(nats: float) -> list[float]:
    """Train one critic, and test it at each checkpoint."""
    critic, found = Mine(rng, inputs=2 * D, learning_rate=0.003), []
    for t in range(1, CHECKPOINTS[-1] + 1):
        critic.fit(*gaussians(nats, 128))
        if t in CHECKPOINTS:
            found.append(critic.estimate(*gaussians(nats, 100_000)))
    return found


truth = np.array([0, 1, 2, 4, 8, 16])
barely, trained = np.transpose([estimates(nats) for nats in truth])
print(f"truth {truth}\nbarely trained {barely.round(2)}\ntrained {trained.round(2)}")

figure, axis = plt.subplots(figsize=(6, 4.2), layout="constrained")
axis.plot(truth, truth, "k:", label="the truth")
axis.plot(truth, trained, "o-", label=f"a critic after {CHECKPOINTS[1]} steps")
axis.plot(truth, barely, "o-", label=f"after {CHECKPOINTS[0]} steps")
axis.set(xlabel="true information, nats", ylabel="estimate on fresh samples, nats", xticks=truth)
axis.legend()
figure.savefig("lesson6.png")

# %% [markdown]
# ## What the picture shows
#
# A trained critic stays a little under the truth, as a lower bound should, until it falls far
# behind. The second term of the bound is ruled by the rare shuffled pairs that look true by chance.
# Their share is about exp(−I), so each further nat needs e times as many samples. At 16 nats that
# is one pair in nine million, and this critic has trained on a hundred thousand.
#
# The barely trained critic reports little information whatever the truth is. So a high estimate is
# evidence of much information, but **a low estimate may only mean a poor critic**. Keep that in
# mind for the next lesson, where a method tries to *remove* information by pushing this estimate
# down.
#
# For data of your own, `tinyiborm.estimate_mi(x, z)` does all this, and keeps some of your samples
# apart for the estimate.

# %%
claims = {
    "up to 2 nats, the trained critic is within 0.3": (abs(trained - truth)[:3] < 0.3).all(),
    "at 16 nats, it misses over a third": trained[-1] < 16 * 2 / 3,
    "the barely trained critic finds under half of any truth": (barely < truth / 2)[1:].all(),
}
for claim, holds in claims.items():
    print("holds:" if holds else "FAILS:", claim)
plt.show()

# %% [markdown]
# ## Discuss
#
# 1. What bound does a critic give whose output is a constant? Can the bound be negative?
# 2. A teammate picks one of 4 targets. What is the most that z can say about its pick?
# 3. Suppose that z is an exact function of a real-valued x, with no noise. What is I(x; z)? Try ρ →
#    1 in the formula.
#
# **Exercises:** `mutual_information`, `log_mean_exp`, `critic_scores` and `dv_bound`, in
# [exercises.py](exercises/exercises.py).

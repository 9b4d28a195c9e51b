# %% [markdown]
# # 3. MINE against known answers, and where it breaks
# For any function T, I(X; Y) ≥ E[T(x, y)] - log E[exp T(x, y')], where y' belongs to another
# sample. MINE trains a network T to push that bound up. For Gaussians whose d pairs of coordinates
# each have correlation ρ, the truth is -(d/2) ln(1 - ρ²), so we can check it.

# %%
import os

import matplotlib.pyplot as plt
import numpy as np

import tinyiborm

rng = np.random.default_rng(0)
truths = [1] if os.getenv("QUICK") else [0, 2, 4, 8, 12]


def gaussians(nats: float, samples: int, dimensions: int = 5) -> tuple[np.ndarray, np.ndarray]:
    rho = np.sqrt(1 - np.exp(-2 * nats / dimensions))
    x, noise = rng.normal(size=(2, samples, dimensions))
    return x, rho * x + np.sqrt(1 - rho**2) * noise


estimates = {
    samples: [tinyiborm.estimate_mi(*gaussians(nats, samples)) for nats in truths]
    for samples in (8000, 200)
}

# %% [markdown]
# The second expectation is ruled by rare pairs that look related by chance. Their share is about
# exp(-I), so each extra nat needs e times the samples. Past that point the estimate stalls, or,
# if no such pair turns up among the held-out samples, it is not even a lower bound.
#
# This matters for IBORM. Its encoder is deterministic, so the true I(observation; z) is infinite:
# the number that its critic reports says more about the critic than about z.

# %%
figure, axis = plt.subplots(figsize=(5, 4), layout="constrained")
axis.plot(truths, truths, "k:", label="truth")
for samples, values in estimates.items():
    axis.plot(truths, values, "o-", label=f"{samples:,} samples")
axis.set(xlabel="true information, nats", ylabel="estimate, nats")
axis.legend()
figure.savefig("lesson3.png")
plt.show()

# %% [markdown]
# Now try the exercise `dv_bound`.

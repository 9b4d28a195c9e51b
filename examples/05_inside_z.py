# %% [markdown]
# # 5. From SMADRON to IBORM: looking inside z
# SMADRON squeezes each teammate's behaviour into a code z, from which a classifier must name that
# teammate's action. IBORM adds two terms: keep information about the action (λ3), and drop
# information about the observation (λ2).
#
# To give it something to drop, we add eight irrelevant features. The paper's λ2 is 0.001; we also
# try a thousand times that.

# %%
import os

import matplotlib.pyplot as plt
import numpy as np

from tinyiborm.experiments.plans import Plan
from tinyiborm.experiments.probes import behaviour_samples, probe

EPISODES = 40 if os.getenv("QUICK") else 3000
variants = {
    "smadron": ("smadron", {}),
    "iborm": ("iborm", {}),
    "iborm, λ2 = 1": ("iborm", {"lambda2": 1.0}),
}
methods = {}
for name, (algo, settings) in variants.items():
    methods[name] = Plan.make(algo, episodes=EPISODES, distractors=8, **settings).build()
    last = list(methods[name].train())[-1]
    print(name, {key: round(float(value), 2) for key, value in last.items()})

# %% [markdown]
# Don't ask the critic what z keeps: the encoder was trained to fool it. Train a fresh probe.
#
# Half of the extra features give the action away in training, but not in the test episodes that
# are drawn here. A code that leaned on them has clusters in which the colours are mixed.

# %%
figure, axes = plt.subplots(1, 3, figsize=(11, 4), layout="constrained")
for axis, (name, method) in zip(axes, methods.items(), strict=True):
    behaviour, actions = behaviour_samples(method, np.random.default_rng(0))
    z = method.encode(method.params, behaviour[::4])
    z -= z.mean(0)
    main_directions = np.linalg.svd(z, full_matrices=False)[2][:2]
    axis.scatter(*(main_directions @ z.T), c=[f"C{action}" for action in actions[::4]], s=5)
    found = probe(method)
    axis.set_title(
        f"{name}\naction {found['action_accuracy']:.0%}, noise R² {found['noise_r2']:.2f}"
    )
figure.supxlabel("z along its two main directions, coloured by the teammate's true action")
figure.savefig("lesson5.png")
plt.show()

# %% [markdown]
# Now try the exercise `equation_8`.

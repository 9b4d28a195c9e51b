"""What a behaviour code keeps, as measured by networks that were never trained against it."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace

import numpy as np

from tinyiborm.common import EVALUATION, Array
from tinyiborm.engine.autodiff import differentiate
from tinyiborm.engine.mlp import MLP
from tinyiborm.engine.ops import cross_entropy, one_hot, squared_error
from tinyiborm.engine.optim import Adam, annealed
from tinyiborm.envs.protocol import Rollout, stack
from tinyiborm.methods.smadqn import Smadqn

EPISODES, SAMPLES, HELD_OUT, STEPS = 2000, 6000, 1500, 800


def behaviour_samples(method: Smadqn, rng: np.random.Generator) -> tuple[Array, Array]:
    """Behaviour observations from test episodes, in episode order, and the actions they show."""
    task = copy(method.seating.bare)
    task.view = replace(task.view, training=False)
    task.reset(rng, EPISODES)
    rollout = Rollout(task, EPISODES)
    rows = stack(list(rollout.transitions(method.act)))
    behaviour, actions = rows["next_behaviour"], rows["teammate_actions"]
    chosen = rng.integers(actions.size, size=SAMPLES)
    # Sorting by episode keeps the first samples, which are held out, from the others' episodes.
    chosen = chosen[rows["stream"][chosen // actions.shape[1]].argsort()]
    return behaviour.reshape(actions.size, -1)[chosen], actions.ravel()[chosen]


def _held_out_outputs(
    z: Array, targets: Array, loss: Callable[[Array, Array], Array], rng: np.random.Generator
) -> Array:
    z = (z - z.mean(0)) / (z.std(0) + 1e-6)  # The probe should also read a very faint code.
    network = MLP(z.shape[1], 64, 64, targets.shape[1])
    params = {"probe": network.init(rng, 0.1)}
    adam = Adam(params)
    for step in range(STEPS):
        rows = rng.integers(HELD_OUT, SAMPLES, size=128)
        x, y = z[rows], targets[rows]
        _, grads = differentiate(lambda p: {"loss": loss(network(p["probe"], x), y)}, params)  # noqa: B023
        adam.step(params, grads, annealed(0.01, step / STEPS, 1.0))
    return network(params["probe"], z[:HELD_OUT])


def explained(z: Array, features: Array, rng: np.random.Generator) -> Array:
    """For each feature, the share of its variance (R²) that a probe recovers from z."""
    errors = _held_out_outputs(z, features, squared_error, rng) - features[:HELD_OUT]
    return 1 - np.square(errors).mean(0) / features[:HELD_OUT].var(0)


def probe(method: Smadqn, seed: int = 0) -> dict[str, float]:
    """Train fresh probes on z from navigation's test episodes."""
    rng, view = np.random.default_rng([seed, EVALUATION]), method.task.view
    behaviour, actions = behaviour_samples(method, rng)
    labels = one_hot(actions, method.task.actions)
    z = method.encode(method.params, behaviour)
    guesses = _held_out_outputs(z, labels, cross_entropy, rng).argmax(1)
    found = {"action_accuracy": np.mean(guesses == actions[:HELD_OUT])}
    rest, badges = np.split(behaviour, [behaviour.shape[1] - view.badges], axis=1)
    if view.badges:
        swapped = method.encode(method.params, np.hstack([rest, rng.permutation(badges)]))
        found["badge_r2"] = explained(z, badges, rng).mean()
        found["badge_share"] = np.square(swapped - z).mean() / (2 * z.var(0).mean() + 1e-12)
    return {name: float(value) for name, value in found.items()}

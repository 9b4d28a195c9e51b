"""What a behaviour code keeps, as measured by networks that were never trained against it."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace

import numpy as np

from tinyiborm.common import EVALUATION, Array
from tinyiborm.engine.autodiff import differentiate
from tinyiborm.engine.mlp import MLP
from tinyiborm.engine.ops import cross_entropy, log_softmax, one_hot, pick, squared_error
from tinyiborm.engine.optim import Adam, annealed
from tinyiborm.envs.protocol import Rollout, stack
from tinyiborm.methods.smadqn import Smadqn

EPISODES, SAMPLES, HELD_OUT, STEPS = 600, 6000, 1500, 800
INFORMATION_NOISE = 1.0  # of each unit's own deviation; with less, the estimate nears its cap


def behaviour_samples(method: Smadqn, rng: np.random.Generator) -> tuple[Array, Array]:
    """Behaviour observations from test episodes, in episode order, and the actions they show."""
    task = copy(method.task)
    task.view = replace(task.view, training=False)
    task.reset(rng, EPISODES)
    rollout = Rollout(task, EPISODES)
    rows = stack(list(rollout.transitions(method.act)))
    behaviour, actions = rows["next_behaviour"], rows["teammate_actions"]
    chosen = rng.integers(actions.size, size=SAMPLES)
    chosen = chosen[rows["stream"][chosen // actions.shape[1]].argsort()]  # hold out whole episodes
    return behaviour.reshape(actions.size, -1)[chosen], actions.ravel()[chosen]


def _held_out_outputs(
    z: Array, targets: Array, loss: Callable[[Array, Array], Array], rng: np.random.Generator
) -> Array:
    network = MLP(z.shape[1], 64, 64, targets.shape[1])
    params = {"probe": network.init(rng, 0.1)}
    adam = Adam(params)
    for step in range(STEPS):
        rows = rng.integers(HELD_OUT, SAMPLES, size=128)
        x, y = z[rows], targets[rows]
        _, grads = differentiate(lambda p: {"loss": loss(network(p["probe"], x), y)}, params)  # noqa: B023
        adam.step(params, grads, annealed(0.01, step / STEPS, 1.0))
    return network(params["probe"], z[:HELD_OUT])


def noisy_information(z: Array, rng: np.random.Generator) -> float:
    """I(X; z + noise) in nats, by averaging log p(y | x) - log p(y) over a mixture of Gaussians.

    Without noise it is infinite for a deterministic encoder. It can't exceed log(len(z)).
    """
    centres = z.astype(np.float64) / INFORMATION_NOISE
    noisy = centres + rng.normal(size=centres.shape)
    log_likelihood = noisy @ centres.T - np.square(centres).sum(1) / 2  # up to a term for each row
    return float(np.log(len(z)) + log_softmax(log_likelihood).diagonal().mean())


def probe(method: Smadqn, seed: int = 0) -> dict[str, float]:
    """Train fresh probes on z from test episodes, where the distractors say nothing."""
    rng, view = np.random.default_rng([seed, EVALUATION]), method.task.view
    behaviour, actions = behaviour_samples(method, rng)
    z = method.encode(method.params, behaviour)
    deviations = z.std(0)
    z = (z - z.mean(0)) / (deviations + 1e-6)  # so the probes also read a code too faint for G
    labels, truth = one_hot(actions, method.task.actions), actions[:HELD_OUT]
    logits = _held_out_outputs(z, labels, cross_entropy, rng)
    prior = np.log(labels.mean(0)[truth])
    found = {
        "code_deviation": float(deviations.mean()),
        "action_accuracy": float((logits.argmax(1) == truth).mean()),
        "action_information": float((pick(log_softmax(logits), truth) - prior).mean()),
        "observation_information": noisy_information(z[::3], rng),
    }
    if view.distractors:
        extra = behaviour[:, -view.distractors :]
        errors = _held_out_outputs(z, extra, squared_error, rng) - extra[:HELD_OUT]
        explained = 1 - np.square(errors).mean(0) / extra[:HELD_OUT].var(0)
        cues, noise = np.array_split(explained, 2)
        found |= {"cue_r2": float(cues.mean()), "noise_r2": float(noise.mean())}
    return found

"""Fill these in. Together they make IBORM.

    python examples/exercises/check.py    says what is wrong with each answer
    python examples/exercises/train.py    trains three agents with your answers

Later answers may call earlier ones. Where a function is marked *differentiable*, write it with
`anp`, which is NumPy with a record for autograd, and never assign into an array.
B is the number of rows in a batch, N the number of agents, and J = N - 1 their teammates.
"""

from collections.abc import Callable

import autograd.numpy as anp  # noqa: F401
import numpy as np
from numpy import ndarray as Array


def rewards(picks: Array, arrived: Array) -> Array:
    """Lesson 1. Each agent's reward, from the (N,) picks and (N,) flags for who has arrived.

    It is the sum of: -1/15 always; -2 for each other agent with the same pick; -3, once, if it and
    another agent have both arrived at the same target; and 0.8/15 if all N picks differ.
    """
    raise NotImplementedError


def mlp(network: dict, x: Array) -> Array:
    """Lesson 2, differentiable. A network of any depth, held as {"w1": ..., "b1": ..., "w2": ...}.

    A layer computes x @ w + b. A ReLU follows every layer but the last.
    """
    raise NotImplementedError


def adam_step(weights: Array, gradient: Array, m: Array, v: Array, t: int, rate: float) -> tuple:
    """Lesson 2. Return the new (weights, m, v) after step t, where the first step has t = 1.

    β1 = 0.9, β2 = 0.999, and ε = 1e-8 is added outside the root. Return new arrays, and leave the
    given ones as they are.
    """
    raise NotImplementedError


def value_loss(features: Array, weights: Array, returns: Array) -> float:
    """Lesson 2, not needed for training. The mean squared error of a linear value function.

    Shapes: features (B, D), weights (D, 1), returns (B,). This version runs without complaint,
    and its loss even falls in training, but it learns one value for all states. Find the bug.
    """
    values = features @ weights
    return np.mean((values - returns) ** 2)


def critic_scores(critic: dict, x: Array, z: Array) -> tuple[Array, Array]:
    """Lesson 3, differentiable. The critic's outputs on true pairs, and on shuffled pairs.

    The critic is an `mlp` whose input is x, then z, joined on the last axis. A shuffled pair has a
    row's own z, and the x of the row before it. The first row takes the last row's x.
    """
    raise NotImplementedError


def dv_bound(joint: Array, shuffled: Array) -> float:
    """Lesson 3, differentiable. The Donsker-Varadhan bound, from the two arrays of scores.

    Its means run over all entries, whatever the shape. It stays finite for scores in the thousands.
    """
    raise NotImplementedError


def g_values(network: dict, own: Array, z: Array) -> Array:
    """Lesson 4, differentiable. (B, N) action values, from own (B, features) and z (B, J, code).

    The network's input is own, then the first teammate's code, then the second's, and so on.
    """
    raise NotImplementedError


def continues(outcome: str) -> float:
    """Lesson 4. 1 if the next state's value belongs in the target, else 0.

    After a step, the outcome is "running", "success", "collision" or "timeout".
    """
    raise NotImplementedError


def td_target(target: dict, batch: dict, z: Array, gamma: float) -> Array:
    """Lesson 4. The (B,) targets y, from the target network and the codes z after the step.

    The batch has "own", "next_own", "reward" and "continues".
    """
    raise NotImplementedError


def hindsight_error(g: Callable, own: Array, z: Array, action: int, reward: float) -> float:
    """Lesson 4, not needed for training. Target less prediction, for one step with hindsight.

    γ = 1, and the episode goes on. own[0] and z[0] are from before the step, and own[1] and z[1]
    from after it. `g(own, z)` returns a value for each action.
    """
    raise NotImplementedError


def encode(encoder: dict, behaviour: Array, settings: dict) -> Array:
    """Lesson 5, differentiable. z: the tanh of the encoder's output, times settings["code_scale"].

    (B, J, features) -> (B, J, code).
    """
    raise NotImplementedError


def cross_entropy(logits: Array, one_hot: Array) -> float:
    """Lesson 5, differentiable. -log softmax(logits) at the true class, averaged over B and J.

    Both arrays are (B, J, N). It stays finite for logits in the thousands.
    """
    raise NotImplementedError


def critic_loss(critic: dict, x: Array, z: Array, log_average: float) -> float:
    """Lesson 6, differentiable. What a critic descends, given the log of its moving average."""
    raise NotImplementedError


def equation_8(networks: dict, batch: dict, y: Array, settings: dict) -> dict:
    """Lesson 6, differentiable. IBORM's loss on a batch, given the targets y.

    networks: "encoder", "classifier", "decision", "critic_observation" and "critic_action".
    batch: "own" and "next_own" (B, features), "action" (B,), "next_behaviour" (B, J, features),
        and "teammate_one_hot" (B, J, N).
    settings: "lambda1", "lambda2", "lambda3", and what `encode` needs.

    Return a dictionary. It has the (B,) "prediction" that is compared with y; the terms "td_loss",
    "cross_entropy", "mi_observation" and "mi_action", without their λs; and the whole "loss".
    """
    raise NotImplementedError


def sinkhorn(scores: Array, rounds: int) -> Array:
    """Lesson 8, not needed for training. Share out N targets among N agents.

    Start from exp(scores), (N, N). A round makes the columns sum to 1, and then the rows.
    """
    raise NotImplementedError

"""Fill these in. Each lesson ends by naming its own, and thirteen of them together make IBORM.

    python check.py    says what is wrong with each answer, and gives a mark
    python train.py    trains three agents with your answers, once you have reached lesson 8

Later answers may call earlier ones. Where a function is marked *differentiable*, write it with
`anp`, which is NumPy with a record for autograd, and never assign into an array.
Leave your arguments unchanged, and don't import tinyiborm: the checker refuses both.
B is the number of rows in a batch, N the number of agents, and J = N - 1 their teammates.
"""

import autograd.numpy as anp  # noqa: F401
import numpy as np
from numpy import ndarray as Array


def q_update(q: Array, state: int, action: int, reward: float, next_state: int) -> Array:
    """Lesson 1. The (states, actions) table q after one step of Q-learning, which goes on.

    α = 0.1 and γ = 0.9. Return a new table, and leave the given one as it is.
    """
    raise NotImplementedError


def equilibria(payoffs: Array) -> Array:
    """Lesson 1. For each cell of a matrix game's shared payoffs, whether it is an equilibrium.

    It is one if I can't gain by changing the row alone, nor my teammate by changing the column.
    Return True and False, in an array of the same shape.
    """
    raise NotImplementedError


def mlp(network: dict, x: Array) -> Array:
    """Lesson 2, differentiable. A network of any depth, held as {"w1": ..., "b1": ..., "w2": ...}.

    A layer computes x @ w + b. A ReLU follows every layer but the last. x is (B, features) or
    (B, J, features).
    """
    raise NotImplementedError


def adam_step(weights: Array, gradient: Array, m: Array, v: Array, t: int, rate: float) -> tuple:
    """Lesson 2. Return the new (weights, m, v) after step t, where the first step has t = 1.

    β1 = 0.9, β2 = 0.999, and ε = 1e-8 is added outside the root. Return new arrays, and leave the
    given ones as they are.
    """
    raise NotImplementedError


def value_loss(features: Array, weights: Array, returns: Array) -> float:
    """Lesson 2. The mean squared error of a linear value function.

    Shapes: features (B, D), weights (D, 1), returns (B,). This version runs without complaint,
    and its loss even falls in training, but it learns one value for all states. Find the bug.
    """
    values = features @ weights
    return np.mean((values - returns) ** 2)


def double_target(reward: Array, c: Array, next_q: Array, next_slow: Array, gamma: float) -> Array:
    """Lesson 3. The (B,) targets of double Q-learning, from the (B,) rewards and flags c.

    next_q and next_slow are (B, actions): what Q and the target network say of the next step.
    """
    raise NotImplementedError


def rewards(picks: Array, arrived: Array) -> Array:
    """Lesson 4. Each agent's reward, from the (N,) picks and (N,) flags for who has arrived.

    It is the sum of: -1/15 always; -2 for each other agent with the same pick; -3, once, if it and
    another agent have both arrived at the same target; and 0.8/15 if all N picks differ.
    """
    raise NotImplementedError


def continues(outcome: str) -> float:
    """Lesson 4. 1 if the next state's value belongs in the target, else 0.

    After a step, the outcome is "running", "success", "collision" or "timeout".
    """
    raise NotImplementedError


def g_values(network: dict, own: Array, z: Array) -> Array:
    """Lesson 5, differentiable. (B, N) action values, from own (B, features) and z (B, J, code).

    The network's input is own, then the first teammate's code, then the second's, and so on.
    """
    raise NotImplementedError


def td_target(target: dict, batch: dict, z: Array, gamma: float) -> Array:
    """Lesson 5. The (B,) targets y, from the target network and the codes z after the step.

    The batch has "own", "next_own", "reward" and "continues".
    """
    raise NotImplementedError


def hindsight_error(g: Array, own: Array, z: Array, action: int, reward: float) -> float:
    """Lesson 5. Target less prediction, for one step with hindsight, where G is a table.

    g[φ, z, a] is a value. own[0] and z[0] are the numbers of φ and z before the step, and own[1]
    and z[1] those after it. γ = 1, and the episode goes on.
    """
    raise NotImplementedError


def mutual_information(joint: Array) -> float:
    """Lesson 6. I(x; z) in nats, from the table of p(x, z), which has a row for each x.

    A cell whose chance is 0 adds nothing.
    """
    raise NotImplementedError


def log_mean_exp(scores: Array) -> float:
    """Lesson 6, differentiable. The log of the mean of exp(scores), over all entries.

    It stays finite for scores in the thousands, of either sign.
    """
    raise NotImplementedError


def critic_scores(critic: dict, x: Array, z: Array) -> tuple[Array, Array]:
    """Lesson 6, differentiable. The critic's outputs on true pairs, and on shuffled pairs.

    The critic is an `mlp` whose input is x, then z, joined on the last axis. A shuffled pair has a
    row's own z, and the x of the row before it. The first row takes the last row's x.

    x is (B, J, features) and z is (B, J, code). Each result is (B, J, 1), or those B × J scores in
    another shape.
    """
    raise NotImplementedError


def dv_bound(joint: Array, shuffled: Array) -> float:
    """Lesson 6, differentiable. The Donsker-Varadhan bound, from the two arrays of scores.

    Its means run over all entries, whatever the shape. It stays finite for scores in the thousands.
    """
    raise NotImplementedError


def encode(encoder: dict, behaviour: Array, settings: dict) -> Array:
    """Lesson 7, differentiable. z: the tanh of the encoder's output, times settings["code_scale"].

    (B, J, features) -> (B, J, code).
    """
    raise NotImplementedError


def cross_entropy(logits: Array, one_hot: Array) -> float:
    """Lesson 7, differentiable. -log softmax(logits) at the true class, averaged over B and J.

    Both arrays are (B, J, N). It stays finite for logits in the thousands.
    """
    raise NotImplementedError


def critic_loss(critic: dict, x: Array, z: Array, log_average: float) -> float:
    """Lesson 8, differentiable. What a critic descends, given the log of its moving average.

    That is the lesson's L_critic, with ln A = log_average. x and z are as for `critic_scores`.
    """
    raise NotImplementedError


def equation_8(networks: dict, batch: dict, y: Array, settings: dict) -> dict:
    """Lesson 8, differentiable. IBORM's loss on a batch, given the targets y.

    networks: "encoder", "classifier", "decision", "critic_observation" and "critic_action".
    batch: "own" and "next_own" (B, features), "action" (B,), "next_behaviour" (B, J, features),
        and "teammate_one_hot" (B, J, N).
    settings: "lambda1", "lambda2", "lambda3", and what `encode` needs.

    Return a dictionary. It has the (B,) "prediction" that is compared with y; the terms "td_loss",
    "cross_entropy", "mi_observation" and "mi_action", without their λs; and the whole "loss".
    """
    raise NotImplementedError


def shuffle_test(ours: Array, theirs: Array) -> float:
    """Lesson 9. How often luck alone would give so large a gap between two methods' mean scores.

    Pool the scores, and deal them into two groups of these sizes in every possible way, as
    itertools.combinations does. Return the share of deals whose means are at least as far apart,
    in either direction, as the real ones. Allow 1e-9 for rounding.
    """
    raise NotImplementedError


def policy_gradient(logits: Array, actions: Array, advantage: Array) -> Array:
    """Lesson 10. The (K,) policy gradient for a bandit's (K,) logits, from a batch of B tries.

    π is the softmax of the logits. Try i took actions[i], and its A is advantage[i]. Work out
    ∇ ln π(a) on paper, and return the mean of A ∇ ln π(a) over the tries.
    """
    raise NotImplementedError


def advantages(earned: Array, values: Array, gamma: float, lam: float) -> Array:
    """Lesson 10. The (T,) advantages of one episode of T steps, by GAE with λ = lam.

    earned has the (T,) rewards. values is (T + 1,): V before each step, and then after the last,
    where it is 0 at a termination.
    """
    raise NotImplementedError


def ppo_objective(logits: Array, actions: Array, old: Array, advantage: Array, eps: float) -> float:
    """Lesson 10, differentiable. What PPO's actor climbs, with ρ clipped to 1 ± eps.

    logits is (B, K): what the actor now says in each of B states. The others are (B,): the action
    that was taken there, the chance that it had at the time, and its A.
    """
    raise NotImplementedError


def belief(prior: Array, habits: Array, seen: list[int]) -> Array:
    """Lesson 11. How likely each of K kinds of partner is, once you have seen its actions.

    prior is (K,). habits[k, u] is the chance that kind k takes action u, anew at each step.
    Return the (K,) posterior, by Bayes' rule.
    """
    raise NotImplementedError


def optimist_value(win: float, lose: float, chance: float, beta: float) -> float:
    """Lesson 12. Where an optimist's Q settles, for an action that pays `win` with this chance.

    Otherwise it pays `lose`, which is less. The optimist learns a share beta of bad news.
    """
    raise NotImplementedError

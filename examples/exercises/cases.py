"""What check.py tries on each exercise, and the wrong answers that it can explain.

A handout gets this file's results as plain numbers, so that its checker needs no solutions.
"""

import inspect
from typing import Any

import numpy as np
import solutions
from attempts import slopes
from draws import draw, one_update
from numpy import array

DRAWS = 6


def case(*arguments: Any, mistakes: dict[str, Any] | None = None, hint: str = "") -> dict:
    """`mistakes` has known wrong answers, by their cause. `hint` is for any other wrong answer."""
    return {"arguments": arguments, "mistakes": mistakes or {}, "hint": hint}


# A batch of 4 rows for 3 agents, and networks to suit it.
rng = np.random.default_rng(0)
networks, batch, settings = one_update(rng, rows=4, agents=3)
settings |= {"lambda1": 10, "lambda2": 0.5, "lambda3": 2, "code_scale": 1}
own, next_own, x = batch["own"], batch["next_own"], batch["next_behaviour"]
y, z = rng.normal(size=4), rng.normal(size=(4, 2, 2))
decision, critic = networks["decision"], networks["critic_observation"]

STEP, BONUS = -1 / 15, 0.8 / 15
TWO_LAYERS = {"w1": array([[1.0, -1]]), "b1": np.zeros(2)}
TWO_LAYERS |= {"w2": array([[1.0], [2]]), "b2": array([-5.0])}
ZERO, TABLE = np.zeros(1), array([[1.0, 9], [2, 4]])
NO_AXIS = "`{}` without an axis runs over the whole array: {}"
OVERFLOW = "exp overflows or reaches 0: use log-sum-exp, from lesson 6"
joint, shuffled = solutions.critic_scores(critic, x, z)


def target_with(**changes: Any) -> Any:
    return solutions.td_target(decision, batch | changes, z, 0.5)


def loss_with(**changes: Any) -> dict:
    return solutions.equation_8(networks, batch | changes, y, settings | changes)


next_values = solutions.g_values(decision, next_own, z)
EXPLAINED = {
    "q_update": [
        case(
            *(TABLE, 0, 0, 1.0, 1),
            mistakes={
                "take the max over the next state's row alone": [[1.81, 9], [2, 4]],
                "discount the next value by γ": [[1.4, 9], [2, 4]],
                "move a share α of the gap y - Q, and not of y": [[1.46, 9], [2, 4]],
                "the target takes the best next action, not the same one": [[1.18, 9], [2, 4]],
            },
        ),
        case(-TABLE, 1, 1, -2.0, 1, hint="values can be negative, and a state can follow itself"),
    ],
    "equilibria": [
        case(
            array([[11, -30, 0], [-30, 7, 6], [0, 0, 5]]),
            mistakes={
                NO_AXIS.format("max", "it finds only the best cell"): np.diag([1, 0, 0]),
                "my teammate must not gain either": [[1, 0, 0], [0, 1, 1], [0, 0, 0]],
                "I must not gain either": np.eye(3),
            },
        ),
        case(
            array([[1, 2], [3, 0]]),
            hint="compare a cell with its own row and column: a row's max needs keepdims=True",
        ),
        case(array([[4, 4, 0], [1, 2, 3]]), hint="a tie is no gain"),
    ],
    "mlp": [
        case(
            TWO_LAYERS,
            array([[3.0]]),
            mistakes={"the last layer has no ReLU": [[0]], "a hidden layer needs one": [[-8]]},
        ),
    ],
    "adam_step": [
        case(
            *(ZERO, array([2.0]), ZERO.copy(), ZERO.copy(), 1, 0.01),
            mistakes={
                "m and v start at 0, so correct their bias": ([-0.0316228], [0.2], [0.004]),
                "return m and v as they were before the correction": ([-0.01], [2], [4]),
            },
        ),
        case(
            *(ZERO, array([1e-8]), ZERO.copy(), ZERO.copy(), 1, 1.0),
            mistakes={
                "ε goes outside the root": ([-1e-4], [1e-9], [1e-19]),
                "add ε, or a gradient of 0 gives NaN": ([-1], [1e-9], [1e-19]),
            },
        ),
        case(array([1.0, 2]), array([0.0, -1]), array([1.0, 0.5]), array([1.0, 0.2]), 3, 0.1),
    ],
    "value_loss": [
        case(
            *(np.eye(2), array([[1.0], [3]]), array([1.0, 4])),
            mistakes={"print the shape of values - returns": 3.5},
        )
    ],
    "double_target": [
        case(
            *(array([1.0, 2]), array([1.0, 1]), array([[1.0, 0], [0, 0.5]]), TABLE * 2, 0.5),
            mistakes={
                "that is the plain target: let next_q choose the action": [10, 6],
                "next_q only chooses, and next_slow gives the value": [1.5, 2.25],
                NO_AXIS.format("argmax", "each row chooses for itself"): [2, 4],
                NO_AXIS.format("max", "each row chooses for itself"): [10, 11],
            },
        ),
        case(y, batch["continues"], next_values, rng.normal(size=(4, 3)), 0.9, hint="c can be 0"),
    ],
    "rewards": [
        case(
            array([2, 0, 1]),
            array([True, False, False]),
            mistakes={
                "an agent is not its own rival": [STEP - 5, STEP - 2, STEP - 2],
                "all picks differ, which earns a bonus": [STEP] * 3,
            },
        ),
        case(
            array([1, 1, 3, 1]),
            array([False] * 4),
            mistakes={
                "count every rival": STEP + array([-2, -2, 0, -2]),
                "the bonus needs all N picks to differ": STEP + array([-4, -4, BONUS, -4]),
            },
        ),
        case(
            array([0, 0, 0, 0, 4, 4]),
            array([True, True, True, False, True, False]),
            mistakes={"the -3 is paid once": STEP + array([-12, -12, -12, -6, -2, -2])},
        ),
        case(array([0, 1, 2]), array([True] * 3), hint="a crash takes two at the same target"),
    ],
    "continues": [
        case("running"),
        case("success", mistakes={"nothing follows a termination": 1}),
        case("collision", mistakes={"nothing follows a termination": 1}),
        case("timeout", mistakes={"a timeout is a truncation, so the next value counts": 0}),
    ],
    "g_values": [case(decision, own[:1], z[:1], hint="one row is still a batch")],
    "td_target": [
        case(
            *(decision, batch, z, 0.5),
            mistakes={
                "nothing follows a termination": target_with(continues=1),
                "the target looks at the next state": target_with(next_own=own),
                "discount the next value by γ": target_with(continues=2 * batch["continues"]),
                NO_AXIS.format("max", "each row has its own best action"): (
                    batch["reward"] + 0.5 * batch["continues"] * next_values.max()
                ),
            },
        )
    ],
    "hindsight_error": [
        case(
            *(np.arange(8.0).reshape(2, 2, 2) ** 2, array([1, 0]), array([0, 1]), 0, 0.5),
            mistakes={
                "the prediction needs hindsight: z[0] can't show what teammates just did": -6.5,
                "both sides use the z from after the step": -34.5,
                "take the max over actions alone, at the next φ and z": 13.5,
            },
        )
    ],
    "mutual_information": [
        case(
            array([[0.4, 0.1], [0.1, 0.4]]),
            mistakes={"nats take the natural log": 0.2780719},
        ),
        case(array([[0.1, 0.2], [0.3, 0.4]]), hint="p(x) sums a row, and p(z) sums a column"),
        case(array([[0.5, 0, 0], [0, 0.2, 0.3]]), mistakes={"leave out the cells of 0": np.nan}),
    ],
    "log_mean_exp": [
        case(
            np.log([1.0, 9]),
            mistakes={
                "it is a mean, not a sum": np.log(10),
                "add back the max that you took out": np.log(5 / 9),
            },
        ),
        case(array([2000.0, 2001]), hint=OVERFLOW),
        case(array([-2000.0, -2001]), hint=OVERFLOW),
        case(array([-2000.0, 2000]), hint=OVERFLOW),
        case(z, hint="it runs over all entries, whatever the shape"),
    ],
    "critic_scores": [
        case(
            *(critic, x, z),
            mistakes={
                "shuffle x, or the two arrays are the same": (joint, joint),
                "x comes from the row before, and z stays": (joint, np.roll(shuffled, -1, 0)),
                NO_AXIS.format("roll", "it moves single numbers, and not rows"): (
                    joint,
                    solutions.critic_scores(critic, np.roll(x, 1), z)[0],
                ),
            },
        )
    ],
    "dv_bound": [
        case(
            *(array([1.0, 3]), np.log([1.0, 9])),
            mistakes={
                "take the log of the mean, not the mean of the logs": 2 - np.log(3),
                "the expectation is a mean, not a sum": 2 - np.log(10),
            },
        ),
        case(array([2001.0]), array([2e3]), hint=OVERFLOW),
        case(array([1.0, -2001]), array([-2e3, -6e3]), hint=OVERFLOW),
    ],
    "encode": [
        case(
            *(networks["encoder"], x, settings),
            mistakes={"tanh keeps the code within ±1": solutions.mlp(networks["encoder"], x)},
        ),
    ],
    "cross_entropy": [
        case(
            *(np.log([[[1.0, 3], [1, 1]]]), array([[[1.0, 0], [0, 1]]])),
            mistakes={
                "average over the teammates too": np.log(8),
                "sum over the classes before you average": np.log(8) / 4,
                "it is minus the log": -np.log(8) / 2,
            },
        ),
        case(array([[[2000.0, -2000]]]), array([[[0.0, 1]]]), hint=OVERFLOW),
        case(
            *(array([[[600.0, 601], [-600, -601]]]), array([[[0.0, 1], [0, 1]]])),
            hint=NO_AXIS.format("max", "take out each row's own"),
        ),
    ],
    "critic_loss": [
        case(
            *(critic, x, z, 0.7),
            mistakes={
                "that is minus the plain bound: use the average": -solutions.dv_bound(
                    joint, shuffled
                ),
                "a loss goes down, so flip the sign": -solutions.critic_loss(critic, x, z, 0.7),
            },
        )
    ],
    "equation_8": [
        case(
            *(networks, batch, y, settings),
            mistakes={
                "the prediction takes φ from before the step": loss_with(own=next_own),
                "information about the action is wanted, so it lowers the loss": loss_with(
                    lambda3=-2
                ),
                "information about x is unwanted, so it raises the loss": loss_with(lambda2=-0.5),
                "both information terms have the wrong sign": loss_with(lambda2=-0.5, lambda3=-2),
                "weigh the TD loss by λ1": loss_with(lambda1=1),
            },
        )
    ],
    "shuffle_test": [
        case(
            *(array([3.0, 4]), array([1.0, 2])),
            mistakes={
                "count gaps in either direction": 1 / 6,
                "a gap that equals the real one counts too": 0,
            },
        ),
        case(array([0.81, 0.78, 0.8]), array([0.87, 0.79, 0.9, 0.8])),
        case(array([0.1, 0.7, 0.3]), array([0.2, 0.4, 0.9]), hint="allow 1e-9 for rounding"),
    ],
    "policy_gradient": [
        case(
            *(np.log([1.0, 3]), array([0, 0, 1]), array([2.0, 4, 3])),
            mistakes={
                "take the mean over the tries, not the sum": [3.75, -3.75],
                "the chances sum to 1, so a try also pushes the other logits": [1.5, 0.25],
                "ln π(a) also falls as the softmax's denominator grows": [2, 1],
                "the gradient points up, so flip the sign": [-1.25, 1.25],
                "weigh each try by its advantage": [5 / 12, -5 / 12],
            },
        )
    ],
    "advantages": [
        case(
            *(array([1.0, 2]), array([1.0, 2, 4]), 0.5, 0.5),
            mistakes={
                "those are the TD errors: add the later ones to each": [1, 2],
                "a later error fades by both γ and λ": [2, 2],
                "the errors come from the future, so work backward": [1, 2.25],
            },
        ),
    ],
    "ppo_objective": [
        case(
            *(np.log([[3.0, 1]]), array([0]), array([0.5]), array([2.0]), 0.2),
            mistakes={
                "ρ is 1.5 here, and the clip stops paying at 1.2": 3,
                "an objective is climbed, so flip the sign": -2.4,
            },
        ),
        case(
            *(np.log([[3.0, 1]]), array([1]), array([0.5]), array([-2.0]), 0.2),
            mistakes={"multiply by A before you take the min, since A can be negative": -1},
        ),
        case(
            *(np.log([[3.0, 1]]), array([0]), array([0.5]), array([-2.0]), 0.2),
            mistakes={"a change for the worse counts in full: take the min of both gains": -2.4},
        ),
    ],
    "belief": [
        case(
            *(array([0.2, 0.8]), array([[0.5, 0.5], [0.25, 0.75]]), [0, 0]),
            mistakes={
                "scale the result so that it sums to 1": [0.05, 0.05],
                "start from the prior": [0.8, 0.2],
                "every action counts, also one that comes again": [1 / 3, 2 / 3],
            },
        ),
        case(array([0.5, 0.3, 0.2]), rng.dirichlet(np.ones(4), 3), [3, 0, 1]),
    ],
    "optimist_value": [
        case(3.0, -2.0, 0.5, 1.0, hint="at β = 1 it is the plain mean"),
        case(3.0, -2.0, 0.5, 0.25, mistakes={"β weighs the gap to Q, and not the reward": 1.25}),
    ],
}

# The arguments that training differentiates each function by.
DIFFERENTIATED = {
    "mlp": [0, 1],
    "g_values": [0, 2],
    "log_mean_exp": [0],
    "critic_scores": [0, 2],
    "dv_bound": [0, 1],
    "encode": [0],
    "cross_entropy": [0],
    "critic_loss": [0],
    "equation_8": [0],
    "ppo_objective": [0],
}
NEEDS_ARRAYS = ["adam_step", "td_target", *DIFFERENTIATED]  # Training computes with their results.
ANY_SHAPE = ["critic_scores"]  # Only means are taken of its results.

# The checker runs these in the place of faulty answers, so that it can judge their callers.
IMPORTS = """
from itertools import combinations
import autograd.numpy as anp
import numpy as np
from numpy import ndarray as Array
"""
STAND_INS = {name: IMPORTS + inspect.getsource(getattr(solutions, name)) for name in EXPLAINED}


def with_draws(cases: dict[str, list], seed: int) -> dict[str, list]:
    """These cases and some random ones, each with what the solution makes of it."""
    rng = np.random.default_rng(seed)
    draws = [draw(rng, number) for number in range(DRAWS)]
    return {
        name: [solved(name, one) for one in [*given, *(case(*drawn[name]) for drawn in draws)]]
        for name, given in cases.items()
    }


def solved(name: str, one: dict) -> dict:
    solution, arguments = getattr(solutions, name), one["arguments"]
    gradients = slopes(solution, arguments, DIFFERENTIATED.get(name, []))
    return one | {"expected": solution(*arguments), "slopes": gradients}


CASES = with_draws(EXPLAINED, seed=1)

"""What check.py tries on each exercise, and the wrong answers that it can explain."""

from typing import Any

import numpy as np
import solutions
from numpy import array


class Case:
    """Some arguments. The solution gives the right answer, and `mistakes` known wrong ones."""

    def __init__(self, *arguments: Any, mistakes: dict[str, Any] | None = None) -> None:
        self.arguments, self.mistakes = arguments, mistakes or {}


def network(*sizes: int) -> dict:
    shapes = {f"w{n}": sizes[n - 1 : n + 1] for n in range(1, len(sizes))}
    shapes |= {f"b{n}": sizes[n] for n in range(1, len(sizes))}
    return {key: rng.normal(0, 0.7, shape) for key, shape in shapes.items()}


# A batch of 4 rows for 3 agents, and networks to suit it, with codes of size 2.
rng = np.random.default_rng(0)
own, next_own = rng.normal(size=(2, 4, 5))
x, z = rng.normal(size=(4, 2, 6)), rng.normal(size=(4, 2, 2))
batch = {
    "own": own,
    "action": array([2, 0, 1, 2]),
    "reward": array([1.0, -2, 0, 3]),
    "continues": array([1.0, 0, 1, 1]),
    "next_own": next_own,
    "next_behaviour": x,
    "teammate_one_hot": np.eye(3)[[[0, 1], [2, 2], [1, 0], [0, 2]]],
}
networks = {
    "encoder": network(6, 4, 2),
    "classifier": network(2, 4, 3),
    "decision": network(9, 8, 8, 3),
    "critic_observation": network(8, 4, 1),
    "critic_action": network(5, 4, 1),
}
decision, critic, y = networks["decision"], networks["critic_observation"], rng.normal(size=4)
settings = {"lambda1": 10, "lambda2": 0.5, "lambda3": 2, "code_activation": "tanh", "code_scale": 1}

STEP, BONUS = -1 / 15, 0.8 / 15
TWO_LAYERS = {"w1": array([[1.0, -1]]), "b1": np.zeros(2), "w2": array([[1.0], [2]]), "b2": -5.0}
ZERO, ODDS = np.zeros(1), np.log([[1.0, 3], [1, 1]])
joint, shuffled = solutions.critic_scores(critic, x, z)


def target_with(**changes: Any) -> Any:
    return solutions.td_target(decision, batch | changes, z, 0.5)


def loss_with(**changes: Any) -> dict:
    return solutions.equation_8(networks, batch | changes, y, settings | changes)


CASES = {
    "rewards": [
        Case(
            array([2, 0, 1]),
            array([True, False, False]),
            mistakes={
                "an agent is not its own rival": [STEP - 5, STEP - 2, STEP - 2],
                "all picks differ, which earns a bonus": [STEP] * 3,
            },
        ),
        Case(
            array([1, 1, 3, 1]),
            array([False] * 4),
            mistakes={
                "count every rival": STEP + array([-2, -2, 0, -2]),
                "the bonus needs all N picks to differ": STEP + array([-4, -4, BONUS, -4]),
            },
        ),
        Case(
            array([0, 0, 0, 0, 4, 4]),
            array([True, True, True, False, True, False]),
            mistakes={"the -3 is paid once": STEP + array([-12, -12, -12, -6, -2, -2])},
        ),
    ],
    "mlp": [
        Case(
            TWO_LAYERS,
            array([[3.0]]),
            mistakes={"the last layer has no ReLU": [[0]], "a hidden layer needs one": [[-8]]},
        ),
        Case(decision, rng.normal(size=(2, 2, 9))),
    ],
    "adam_step": [
        Case(
            *(ZERO, array([2.0]), ZERO.copy(), ZERO.copy(), 1, 0.01),
            mistakes={
                "m and v start at 0, so correct their bias": ([-0.0316228], [0.2], [0.004]),
                "return m and v as they were before the correction": ([-0.01], [2], [4]),
            },
        ),
        Case(
            *(ZERO, array([1e-8]), ZERO.copy(), ZERO.copy(), 1, 1.0),
            mistakes={
                "ε goes outside the root": ([-1e-4], [1e-9], [1e-19]),
                "add ε, or a gradient of 0 gives NaN": ([-1], [1e-9], [1e-19]),
            },
        ),
        Case(array([1.0, 2]), array([0.0, -1]), array([1.0, 0.5]), array([1.0, 0.2]), 3, 0.1),
    ],
    "value_loss": [
        Case(
            *(np.eye(2), array([[1.0], [3]]), array([1.0, 4])),
            mistakes={"print the shape of values - returns": 3.5},
        )
    ],
    "critic_scores": [
        Case(
            *(critic, x, z),
            mistakes={
                "shuffle x, or the two arrays are the same": (joint, joint),
                "x comes from the row before, and z stays": (joint, np.roll(shuffled, -1, 0)),
            },
        )
    ],
    "dv_bound": [
        Case(
            *(array([1.0, 3]), np.log([1.0, 9])),
            mistakes={
                "take the log of the mean, not the mean of the logs": 2 - np.log(3),
                "the expectation is a mean, not a sum": 2 - np.log(10),
            },
        ),
        Case(array([2001.0]), array([2e3]), mistakes={"exp overflows: take out the max": -np.inf}),
        Case(joint, shuffled),
    ],
    "g_values": [Case(decision, own, z), Case(decision, own[:1], z[:1])],
    "continues": [
        Case("running"),
        Case("success", mistakes={"nothing follows a termination": 1}),
        Case("collision", mistakes={"nothing follows a termination": 1}),
        Case("timeout", mistakes={"a time limit is not the end of the world: bootstrap there": 0}),
    ],
    "td_target": [
        Case(
            *(decision, batch, z, 0.5),
            mistakes={
                "nothing follows a termination": target_with(continues=1),
                "the target looks at the next state": target_with(next_own=own),
                "discount the next value by γ": target_with(continues=2 * batch["continues"]),
            },
        )
    ],
    "hindsight_error": [
        Case(
            *(
                lambda own, z: array([own + z, 2 * own + 3 * z]),
                array([1, 2]),
                array([10, 20]),
                0,
                0.5,
            ),
            mistakes={
                "the prediction needs hindsight: z[0] can't show what teammates just did": 53.5,
                "both sides use the z from after the step": 23.5,
            },
        )
    ],
    "encode": [
        Case(
            *(networks["encoder"], x, settings),
            mistakes={"tanh keeps the code within ±1": solutions.mlp(networks["encoder"], x)},
        ),
        Case(networks["encoder"], x, settings | {"code_scale": 0.5}),
    ],
    "cross_entropy": [
        Case(
            *(np.log([[[1.0, 3], [1, 1]]]), array([[[1.0, 0], [0, 1]]])),
            mistakes={
                "average over the teammates too": np.log(8),
                "sum over the classes before you average": np.log(8) / 4,
                "it is minus the log": -np.log(8) / 2,
            },
        ),
        Case(
            *(array([[[2000.0, 0], [0, 1]]]), array([[[0.0, 1], [0, 1]]])),
            mistakes={
                "exp overflows: take out each row's max": np.nan,
                "take the log before exp can reach 0 or infinity": np.inf,
            },
        ),
        Case(rng.normal(size=(4, 2, 3)), batch["teammate_one_hot"]),
    ],
    "critic_loss": [
        Case(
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
        Case(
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
    "sinkhorn": [
        Case(
            *(ODDS, 1),
            mistakes={
                "row sums need keepdims=True, or they divide the columns": [[0.4, 1], [0.4, 1 / 3]]
            },
        ),
        Case(ODDS, 50),
    ],
}

# The argument that training differentiates each function by.
DIFFERENTIATED = {"mlp": 0, "critic_scores": 2, "dv_bound": 1, "g_values": 2, "encode": 0}
DIFFERENTIATED |= {"cross_entropy": 0, "critic_loss": 0, "equation_8": 0}

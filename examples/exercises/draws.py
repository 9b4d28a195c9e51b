"""Random arguments for each exercise. Their sizes vary, and their types are those of training."""

import numpy as np


def network(rng: np.random.Generator, *sizes: int) -> dict:
    """Its biases aren't 0, so an answer that forgets them goes wrong."""
    layers = {}
    for layer in range(1, len(sizes)):
        layers[f"w{layer}"] = rng.normal(0, 0.6, (sizes[layer - 1], sizes[layer]))
        layers[f"b{layer}"] = rng.normal(0.3, 0.6, sizes[layer])
    return layers


def one_update(rng: np.random.Generator, rows: int, agents: int) -> tuple[dict, dict, dict]:
    """The networks, a batch and the settings, for a code of size 2."""
    own, behaviour, code, teammates = 5, 6, 2, agents - 1
    networks = {
        "encoder": network(rng, behaviour, 5, code),
        "classifier": network(rng, code, 5, agents),
        "decision": network(rng, own + teammates * code, 6, 6, agents),
        "critic_observation": network(rng, behaviour + code, 5, 1),
        "critic_action": network(rng, agents + code, 5, 1),
    }
    batch = {
        "own": rng.normal(size=(rows, own)),
        "action": rng.integers(agents, size=rows),
        "reward": rng.normal(size=rows),
        "continues": rng.permutation(np.arange(rows) > 0).astype(float),
        "next_own": rng.normal(size=(rows, own)),
        "next_behaviour": rng.normal(size=(rows, teammates, behaviour)),
        "teammate_one_hot": np.eye(agents)[rng.integers(agents, size=(rows, teammates))],
    }
    settings = {name: rng.uniform(0.3, 3) for name in ("lambda1", "lambda2", "lambda3")}
    settings |= {"code_activation": "tanh", "code_scale": rng.uniform(0.3, 3)}
    return networks, batch, settings


def draw(rng: np.random.Generator, number: int) -> dict[str, tuple]:
    """Each exercise's arguments. `number` picks the sizes, so that a few draws cover them all."""
    rows, agents, hidden_layers = 4 + number % 3, 2 + number % 4, number % 4
    networks, batch, settings = one_update(rng, rows, agents)
    decision, critic = networks["decision"], networks["critic_observation"]
    x, z = batch["next_behaviour"], rng.normal(size=(rows, agents - 1, 2))
    gamma, chance = rng.uniform(0.55, 0.95), rng.uniform(0.1, 0.45)
    shape = (rows, 3, 2)[: 1 + number % 3]  # It has one, two or three axes.
    joint = rng.dirichlet(np.ones(rows * agents)).reshape(rows, agents)
    joint[0, 0] = 0
    logits, actions = rng.normal(size=(12, agents)), rng.integers(agents, size=12)

    def normal(*shape: int) -> np.ndarray:
        return rng.normal(size=shape)

    def below(limit: int) -> int:
        return int(rng.integers(limit))

    def two_below(limit: int) -> np.ndarray:
        return rng.choice(limit, 2, replace=False)

    return {
        "q_update": (normal(rows, agents), below(rows), below(agents), rng.normal(), below(rows)),
        "equilibria": (rng.integers(-4, 4, (rows, agents)),),
        "mlp": (network(rng, 3, *[5] * hidden_layers, 2), normal(*shape[:2], 3)),
        "adam_step": (
            *normal(3, *shape[:2]),
            normal(*shape[:2]) ** 2,
            2 + below(10 ** (1 + number % 3)),
            rng.uniform(0.01, 0.5),
        ),
        "value_loss": (normal(rows, agents), normal(agents, 1), normal(rows)),
        "double_target": (batch["reward"], batch["continues"], *normal(2, rows, agents), gamma),
        "rewards": (rng.integers(rows, size=rows + 2), rng.random(rows + 2) < 0.6),
        "continues": (str(rng.choice(["running", "success", "collision", "timeout"])),),
        "g_values": (decision, batch["own"], z),
        "td_target": (decision, batch, z, gamma),
        "hindsight_error": (
            normal(rows, 3, agents),
            two_below(rows),
            two_below(3),
            below(agents),
            rng.normal(),
        ),
        "mutual_information": (joint / joint.sum(),),
        "log_mean_exp": (normal(*shape),),
        "critic_scores": (critic, x, z),
        "dv_bound": (normal(*shape), normal(*shape)),
        "encode": (networks["encoder"], x, settings),
        "cross_entropy": (normal(rows, agents - 1, agents), batch["teammate_one_hot"]),
        "critic_loss": (critic, x, z, rng.normal()),
        "equation_8": (networks, batch, normal(rows), settings),
        "shuffle_test": (normal(rows - 1), normal(agents)),
        "policy_gradient": (normal(agents), actions, normal(12)),
        "advantages": (normal(rows), normal(rows + 1), gamma, chance),
        "ppo_objective": (logits, actions, rng.uniform(0.1, 0.7, 12), normal(12), chance),
        "belief": (
            rng.dirichlet(np.ones(rows)),
            rng.dirichlet(np.full(agents, 3), rows),
            rng.integers(agents, size=2 + number).tolist(),
        ),
        "optimist_value": (rng.uniform(1, 9), rng.uniform(-9, 1), chance, rng.uniform(0.05, 0.95)),
    }

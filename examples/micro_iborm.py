"""All of IBORM in one file: the task, the networks, Adam, replay, MINE and the training loop.

    python examples/micro_iborm.py                        train three agents, then test them
    python examples/micro_iborm.py ours.npz theirs.npz    one update, for `tinyiborm check-port`

An agent's reward depends on what its teammates do at the same moment, which it only sees
afterwards, in how they moved. IBORM squeezes each teammate's move into a short code z, and does
Q-learning with values that are given those codes. Equations and lines are numbered as in the paper
(Jin, Wei, Yuan and Zhang, 2021), whose Algorithm 1 is `train` and `Iborm.update` below.
"""

import sys

import autograd.numpy as anp  # NumPy, keeping a record of each operation for `grad` to follow back
import numpy as np
from autograd import grad
from numpy import ndarray as Array

N, EPISODES, BATCH, REPLAY, WARMUP, UPDATE_EVERY = 3, 4000, 64, 1000, 200, 16
SETTINGS = {"gamma": 0.6, "target_rate": 0.01, "lambda1": 10, "lambda2": 0.001, "lambda3": 0.1}
SETTINGS |= {"learning_rate": 0.005, "mine_learning_rate": 0.001}
SETTINGS |= {"code_activation": "tanh", "code_scale": 1}


# ---- The task: each of N agents has to reach a target of its own, and none may talk.
def scatter(rng: np.random.Generator) -> Array:
    """N points in the 15 m square, over 3 m apart, numbered from left to right."""
    while True:
        points = rng.uniform(0.5, 14.5, (N, 2))
        if all(np.linalg.norm(points[i] - points[j]) > 3 for i in range(N) for j in range(i)):
            return points[points[:, 0].argsort()]


def rewards(picks: Array, arrived: Array) -> Array:
    """Every step costs a little, sharing a target costs a lot, and meeting on it costs more."""
    rivals = (picks[:, None] == picks) & ~np.eye(len(picks), dtype=bool)
    crashed = arrived & (rivals & arrived).any(axis=1)
    return -1 / 15 - 2 * rivals.sum(axis=1) - 3 * crashed + 0.8 / 15 * (not rivals.any())


class Navigation:
    """One episode. At each step every agent picks a target, and walks a metre toward it."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.positions = self.before = scatter(rng)
        self.targets, self.picks = scatter(rng), np.full(N, -1)  # nobody has picked yet
        self.time, self.outcome = 0, "running"

    def teammates(self) -> Array:
        """(N, N - 1): each agent sees the others in order from left to right."""
        order = self.positions[:, 0].argsort()
        return np.array([order[order != agent] for agent in range(N)])

    def observe(self) -> tuple[Array, Array]:
        """For each agent its own view φ, and a row x for each teammate that shows how it moved."""
        me, others = self.positions[:, None], self.teammates()
        targets = (self.targets - me).reshape(N, -1) / 15
        now, before = (self.positions[others] - me) / 15, (self.before[others] - me) / 15
        last_pick = 0.2 * (self.picks[:, None] == np.arange(N))
        own = np.concatenate([targets, now.reshape(N, -1), last_pick], axis=-1)
        return own, np.concatenate([targets[:, None].repeat(N - 1, axis=1), now, before], axis=-1)

    def step(self, picks: Array) -> Array:
        goals = self.targets[picks]
        distance = np.linalg.norm(goals - self.positions, axis=1, keepdims=True)
        arrived = distance.round(9) < 2  # the last stretch is one jump
        walked = self.positions + (goals - self.positions) / np.maximum(distance, 1)
        self.before, self.positions = self.positions, np.where(arrived, goals, walked)
        self.picks, self.time = picks, self.time + 1
        rivals = [(i, j) for i in range(N) for j in range(i) if picks[i] == picks[j]]
        gaps = [np.linalg.norm(self.positions[i] - self.positions[j]) for i, j in rivals]
        if any(gap.round(9) < 1 for gap in gaps):  # rounded, as exact distances are common
            self.outcome = "collision"
        elif arrived.all():
            self.outcome = "success"
        elif self.time == 30:
            self.outcome = "timeout"
        return rewards(picks, arrived[:, 0])


# ---- Networks. One is a dictionary of arrays: w1, b1, w2, b2 and so on.
def new_network(rng: np.random.Generator, *sizes: int) -> dict:
    network = {}
    for layer, (inputs, outputs) in enumerate(zip(sizes, sizes[1:], strict=False), start=1):
        network[f"w{layer}"] = rng.normal(0, np.sqrt(2 / inputs), (inputs, outputs))
        network[f"b{layer}"] = np.zeros(outputs)
    return network


def zeros_like(network: dict) -> dict:
    return {key: np.zeros_like(array) for key, array in network.items()}


def mlp(network: dict, x: Array) -> Array:
    last = len(network) // 2
    for layer in range(1, last):
        x = x @ network[f"w{layer}"] + network[f"b{layer}"]
        x = x * (x > 0)  # ReLU
    return x @ network[f"w{last}"] + network[f"b{last}"]


def adam_step(weights: Array, gradient: Array, m: Array, v: Array, t: int, rate: float) -> tuple:
    """Each weight moves by its average gradient m, over that gradient's usual size √v."""
    m, v = 0.9 * m + 0.1 * gradient, 0.999 * v + 0.001 * gradient**2
    m_hat, v_hat = m / (1 - 0.9**t), v / (1 - 0.999**t)  # both began at 0, so they run low
    return weights - rate * m_hat / (np.sqrt(v_hat) + 1e-8), m, v


# ---- MINE. A critic T(x, z) learns to tell true pairs from shuffled ones. How well it can do so
# is a lower bound on the mutual information between x and z.
def critic_scores(critic: dict, x: Array, z: Array) -> tuple[Array, Array]:
    """T on the true pairs, and on pairs whose x is from the row before, which is a random other."""
    return tuple(mlp(critic, anp.concatenate([xs, z], axis=-1)) for xs in (x, np.roll(x, 1, 0)))


def log_mean_exp(scores: Array) -> float:
    top = anp.max(scores)  # taken out first, so that exp can't overflow
    return top + anp.log(anp.mean(anp.exp(scores - top)))


def dv_bound(joint: Array, shuffled: Array) -> float:
    """Donsker and Varadhan's bound, in nats."""
    return anp.mean(joint) - log_mean_exp(shuffled)


def critic_loss(critic: dict, x: Array, z: Array, log_average: float) -> float:
    """The bound's gradient divides by the mean of exp T, which one batch estimates badly. This
    loss has the gradient of minus the bound, with a moving average in the place of that mean."""
    joint, shuffled = critic_scores(critic, x, z)
    return anp.mean(anp.exp(shuffled - log_average)) - anp.mean(joint)


# ---- IBORM. A batch has B rows, and each row has J = N - 1 teammates.
def encode(encoder: dict, behaviour: Array, settings: dict) -> Array:
    """(B, J, features) -> (B, J, 16): the same small network reads each teammate."""
    h = mlp(encoder, behaviour)
    z = anp.tanh(h) if settings["code_activation"] == "tanh" else h * (h > 0)
    return settings["code_scale"] * z


def g_values(network: dict, own: Array, z: Array) -> Array:
    """G(φ, z₁ ... z_J, a) for every action a: Q-values that are told what the teammates did."""
    return mlp(network, anp.concatenate([own, anp.reshape(z, (len(z), -1))], axis=-1))


def continues(outcome: str) -> float:
    """Nothing follows a success or a collision. A timeout only stops us from watching."""
    return float(outcome not in ("success", "collision"))


def td_target(target: dict, batch: dict, z: Array, gamma: float) -> Array:
    """The reward, plus what a slow copy of G thinks that the best next action is worth."""
    best_next = g_values(target, batch["next_own"], z).max(axis=1)
    return batch["reward"] + gamma * batch["continues"] * best_next


def cross_entropy(logits: Array, one_hot: Array) -> float:
    """The mean of -log(the probability that softmax gives to the true class)."""
    logits = logits - anp.max(logits, axis=-1, keepdims=True)
    log_probabilities = logits - anp.log(anp.sum(anp.exp(logits), axis=-1, keepdims=True))
    return -anp.mean(anp.sum(one_hot * log_probabilities, axis=-1))


def equation_8(networks: dict, batch: dict, y: Array, settings: dict) -> dict:
    """The loss, and its four terms. All of them reach the encoder through z."""
    x, actions = batch["next_behaviour"], batch["teammate_one_hot"]
    z = encode(networks["encoder"], x, settings)
    # Equation (7), with hindsight: φ is from before the step, and z from after it. So G is told
    # what the teammates did while this reward was earned, and needn't treat that as noise.
    prediction = g_values(networks["decision"], batch["own"], z)[np.arange(len(y)), batch["action"]]
    terms = {"prediction": prediction, "td_loss": anp.mean((y - prediction) ** 2)}
    # The bottleneck: z should name the teammate's action, and say little else about x.
    terms["cross_entropy"] = cross_entropy(mlp(networks["classifier"], z), actions)
    terms["mi_observation"] = dv_bound(*critic_scores(networks["critic_observation"], x, z))
    terms["mi_action"] = dv_bound(*critic_scores(networks["critic_action"], actions, z))
    terms["loss"] = (
        terms["cross_entropy"]
        + settings["lambda1"] * terms["td_loss"]
        + settings["lambda2"] * terms["mi_observation"]
        - settings["lambda3"] * terms["mi_action"]
    )
    return terms


class Iborm:
    """One set of networks, which all agents share. Each agent acts on its own view alone."""

    def __init__(self, rng: np.random.Generator, settings: dict) -> None:
        own, behaviour, code = 5 * N - 2, 2 * N + 4, 16
        self.networks = {
            "decision": new_network(rng, own + (N - 1) * code, 64, 64, N),  # the paper: 300, 200
            "encoder": new_network(rng, behaviour, 32, code),
            "classifier": new_network(rng, code, 16, 32, N),
            "critic_observation": new_network(rng, behaviour + code, 32, 1),
            "critic_action": new_network(rng, N + code, 32, 1),
        }
        self.m = {name: zeros_like(network) for name, network in self.networks.items()}
        self.v = {name: zeros_like(network) for name, network in self.networks.items()}
        self.networks["target"] = dict(self.networks["decision"])
        self.log_average = {"critic_observation": 0.0, "critic_action": 0.0}
        self.settings, self.t = settings, dict.fromkeys(self.m, 0)  # m, v and t are Adam's

    def act(self, own: Array, behaviour: Array) -> Array:
        """Line 7. The teammates' next moves are still to come, so their last ones stand in."""
        z = encode(self.networks["encoder"], behaviour, self.settings)
        return g_values(self.networks["decision"], own, z).argmax(axis=1)

    def descend(self, name: str, gradients: dict, rate: float) -> None:
        network, m, v = self.networks[name], self.m[name], self.v[name]
        self.t[name] += 1
        for key in network:
            step = adam_step(network[key], gradients[key], m[key], v[key], self.t[name], rate)
            network[key], m[key], v[key] = step

    def update(self, batch: dict, learning_rate: float) -> tuple[dict, dict]:
        """Lines 12 to 16. Returns the values and the gradients that it met on the way."""
        networks, settings, gradients = self.networks, self.settings, {}
        actions = batch["teammate_actions"][..., None] == np.arange(len(networks["decision"]["b3"]))
        actions = actions.astype(float)
        batch = batch | {"teammate_one_hot": actions}

        # Lines 12 and 13. These are computed outside `grad`, so the target y is a constant.
        z = encode(networks["encoder"], batch["next_behaviour"], settings)
        y = td_target(networks["target"], batch, z, settings["gamma"])

        # Line 14. Each critic takes a step toward a tighter bound, for the code as it is now.
        for name, x in ("critic_observation", batch["next_behaviour"]), ("critic_action", actions):
            old, new = self.log_average[name], log_mean_exp(critic_scores(networks[name], x, z)[1])
            self.log_average[name] = np.logaddexp(np.log(0.99) + old, np.log(0.01) + new)
            gradients[name] = grad(critic_loss)(networks[name], x, z, self.log_average[name])
            self.descend(name, gradients[name], settings["mine_learning_rate"])

        # Line 15. The critics now stand still, and the other three networks step down the loss.
        def loss(learners: dict) -> float:
            return equation_8({**networks, **learners}, batch, y, settings)["loss"]

        values = {"z": z, "td_target": y} | equation_8(networks, batch, y, settings)
        learners = {name: networks[name] for name in ("encoder", "classifier", "decision")}
        gradients |= grad(loss)(learners)
        for name in learners:
            self.descend(name, gradients[name], learning_rate)

        # Line 16. The target network drifts after G, so that y changes slowly.
        target, eta = networks["target"], settings["target_rate"]
        for key, weights in networks["decision"].items():
            target[key] = eta * weights + (1 - eta) * target[key]
        return values, gradients


def play(iborm: Iborm, task: Navigation) -> dict:
    """Lines 7 and 8: one step of the task, as a row of experience for each agent."""
    own, behaviour = task.observe()
    picks = iborm.act(own, behaviour)
    rows = {"own": own, "action": picks, "reward": task.step(picks)}
    rows["next_own"], rows["next_behaviour"] = task.observe()
    rows["teammate_actions"] = picks[task.teammates()]  # the labels, which only training sees
    return rows | {"continues": np.full(N, continues(task.outcome), float)}


def train(seed: int = 0, episodes: int = EPISODES, settings: dict = SETTINGS) -> Iborm:
    """Algorithm 1. It never explores on purpose: new layouts bring enough variety."""
    rng = np.random.default_rng(seed)
    iborm, replay, steps, wins = Iborm(rng, settings), {}, 0, []
    for episode in range(1, episodes + 1):
        task = Navigation(rng)
        learning_rate = settings["learning_rate"] * (1 - episode / episodes)  # so that it settles
        while task.outcome == "running":
            for key, new in play(iborm, task).items():  # line 9; old rows show outdated teammates
                replay[key] = np.concatenate([replay[key], new])[-REPLAY:] if steps else new
            steps += 1
            if steps > WARMUP and steps % UPDATE_EVERY == 0:
                chosen = rng.choice(len(replay["action"]), BATCH, replace=False)  # line 11
                iborm.update({key: rows[chosen] for key, rows in replay.items()}, learning_rate)
        wins.append(task.outcome == "success")
        if episode % 500 == 0:
            print(f"episode {episode}: won {sum(wins[-500:])} of the last 500", flush=True)
    return iborm


def success_rate(iborm: Iborm, episodes: int = 1000) -> float:
    """On layouts that training never drew, with learning switched off."""
    tasks = [Navigation(rng) for rng in np.random.default_rng(0).spawn(episodes)]
    for task in tasks:
        while task.outcome == "running":
            task.step(iborm.act(*task.observe()))
    return np.mean([task.outcome == "success" for task in tasks])


# ---- The proof that this is the library's IBORM: repeat one of its updates (docs/porting.md).
def repeat_update(given: dict) -> dict:
    def part(prefix: str) -> dict:
        return {key.removeprefix(prefix): given[key] for key in given if key.startswith(prefix)}

    iborm = Iborm(np.random.default_rng(), settings := part("setting/"))
    plain = settings["hindsight"] and not settings["double"] and not settings["masked"]
    if not plain or "before/critic_observation/w1" not in given:
        sys.exit("this file has only the paper's iborm: hindsight, no double Q and no masks")
    for prefix, networks in ("before", iborm.networks), ("adam_m", iborm.m), ("adam_v", iborm.v):
        networks |= {name: part(f"{prefix}/{name}/") for name in networks}
    iborm.log_average, iborm.t = part("log_average/"), part("adam_steps/")
    values, gradients = iborm.update(part("batch/"), given["setting/learning_rate"])
    results = {f"value/{name}": value for name, value in values.items()}
    results |= {f"value/log_average/{name}": value for name, value in iborm.log_average.items()}
    for prefix, networks in ("grad", gradients), ("after", iborm.networks):
        for name, network in networks.items():
            results |= {f"{prefix}/{name}/{key}": array for key, array in network.items()}
    return results


if __name__ == "__main__":
    if len(sys.argv) > 1:
        ours, theirs = sys.argv[1:]
        np.savez(theirs, **repeat_update(dict(np.load(ours))))
    else:
        print(f"success on unseen tasks: {success_rate(train()):.1%}")

"""Right answers to every exercise, in other styles than the solutions'."""

from __future__ import annotations

import itertools
import math

import autograd.numpy as anp
import numpy as np


def q_update(q, state, action, reward, next_state):
    table = np.array(q)
    table[state][action] = 0.9 * q[state][action] + 0.1 * (reward + 0.9 * max(q[next_state]))
    return table


def equilibria(payoffs):
    return [
        [cell >= max(row) and cell >= max(payoffs[:, column]) for column, cell in enumerate(row)]
        for row in payoffs
    ]


def mlp(network, x):
    arrays = list(network.values())
    for number, (w, b) in enumerate(zip(arrays[::2], arrays[1::2], strict=True)):
        x = anp.dot(anp.maximum(x, 0) if number else x, w) + b.reshape(-1)
    return x


def adam_step(weights, gradient, m, v, t, rate):
    m, v = m.copy(), v.copy()
    m += (gradient - m) / 10
    v += (np.square(gradient) - v) / 1000
    size = np.sqrt(v / (1 - math.pow(0.999, t))) + 1e-8
    return [weights - rate / (1 - math.pow(0.9, t)) * m / size, m, v]


def value_loss(features, weights, returns):
    return float(np.square(features @ weights - returns[:, None]).mean())


def double_target(reward, c, next_q, next_slow, gamma):
    chosen = np.take_along_axis(next_slow, next_q.argmax(-1)[:, None], -1).squeeze(-1)
    return np.where(c, reward + gamma * chosen, reward)


def rewards(picks, arrived):
    picks, earned = picks.tolist(), []
    for pick, here in zip(picks, arrived, strict=True):
        crowd = sum(there for other, there in zip(picks, arrived, strict=True) if other == pick)
        bonus = 0.8 if len(set(picks)) == len(picks) else 0
        earned.append((bonus - 1) / 15 - 2 * (picks.count(pick) - 1) - 3 * (here and crowd > 1))
    return earned


def continues(outcome):
    return outcome in {"running", "timeout"}


def g_values(network, own, z):
    return mlp(network, anp.hstack([own] + [z[:, j] for j in range(z.shape[1])]))


def td_target(target, batch, z, gamma):
    y = batch["reward"].copy()
    ended = -batch["continues"] + 1
    y += gamma * (1 - ended) * np.amax(g_values(target, batch["next_own"], z), -1)
    return y


def hindsight_error(g, own, z, action, reward):
    before, after = own
    return reward + max(g[after][z[-1]]) - g[before][z[-1]][action]


def mutual_information(joint):
    def entropy(chances):
        return -np.sum(chances * np.log(chances + 1e-12))

    return entropy(joint.sum(0)) + entropy(joint.sum(1)) - entropy(joint)


def log_mean_exp(scores):
    flat = scores.ravel()
    return anp.log(anp.exp(flat - flat.max()).sum()) + flat.max() - math.log(len(flat))


def critic_scores(critic, x, z):
    before = x[np.arange(len(x)) - 1]
    return [mlp(critic, anp.concatenate((first, z), 2))[..., 0] for first in (x, before)]


def dv_bound(joint, shuffled):
    return -log_mean_exp(shuffled - joint.mean())


def encode(encoder, behaviour, settings):
    rows = mlp(encoder, behaviour.reshape(-1, behaviour.shape[-1]))
    return anp.tanh(rows).reshape(*behaviour.shape[:2], -1) * settings["code_scale"]


def cross_entropy(logits, one_hot):
    top = logits.max(2)
    totals = top + anp.log(anp.exp(logits - top[:, :, None]).sum(2))
    return (totals + (-one_hot * logits).sum(2)).mean()


def critic_loss(critic, x, z, log_average):
    joint, shuffled = critic_scores(critic, x, z)
    return anp.exp(log_mean_exp(shuffled) - log_average) - joint.mean()


def equation_8(networks, batch, y, settings):
    x, u = batch["next_behaviour"], batch["teammate_one_hot"]
    z = encode(networks["encoder"], x, settings)
    values = g_values(networks["decision"], batch["own"], z)
    out = {"z": z, "prediction": (values * np.eye(values.shape[1])[batch["action"]]).sum(1)}
    out["td_loss"] = anp.square(out["prediction"] - y).mean()
    out["cross_entropy"] = cross_entropy(mlp(networks["classifier"], z), u)
    for name, first in ("observation", x), ("action", u):
        out[f"mi_{name}"] = dv_bound(*critic_scores(networks[f"critic_{name}"], first, z))
    bottleneck = settings["lambda2"] * out["mi_observation"]
    bottleneck -= settings["lambda3"] * out["mi_action"]
    return out | {"loss": bottleneck + out["cross_entropy"] + settings["lambda1"] * out["td_loss"]}


def shuffle_test(ours, theirs):
    pool, hits = [*ours, *theirs], []
    for deal in itertools.combinations(pool, len(theirs)):
        gap = sum(deal) / len(theirs) - (sum(pool) - sum(deal)) / len(ours)
        hits.append(abs(gap) + 1e-9 >= abs(np.mean(ours) - np.mean(theirs)))
    return sum(hits) / len(hits)


def policy_gradient(logits, actions, advantage):
    from autograd import grad

    def objective(logits):
        return anp.mean(advantage * (logits[actions] - anp.log(anp.sum(anp.exp(logits)))))

    return grad(objective)(logits)


def advantages(earned, values, gamma, lam):
    errors = [r + gamma * values[t + 1] - values[t] for t, r in enumerate(earned)]
    return [
        sum((gamma * lam) ** k * error for k, error in enumerate(errors[t:]))
        for t in range(len(errors))
    ]


def ppo_objective(logits, actions, old, advantage, eps):
    odds = anp.exp(logits)
    ratio = anp.array([row[a] / anp.sum(row) for row, a in zip(odds, actions, strict=True)]) / old
    capped = anp.where(advantage > 0, anp.minimum(ratio, 1 + eps), anp.maximum(ratio, 1 - eps))
    return anp.dot(capped, advantage) / len(advantage)


def belief(prior, habits, seen):
    for action in seen:
        prior = prior * habits[:, action] / (prior @ habits[:, action])
    return prior.astype(np.float32)


def optimist_value(win, lose, chance, beta):
    q = 0.0
    for _ in range(2000):
        news = [(chance, win - q), (1 - chance, lose - q)]
        q += sum(share * gap * (1 if gap > 0 else beta) for share, gap in news)
    return q

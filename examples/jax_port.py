"""One update of IBORM or a baseline as one compiled JAX function, with none of our engine.

    tinyiborm export pretrained:iborm --out ours.npz
    python examples/jax_port.py ours.npz theirs.npz
    tinyiborm check-port ours.npz theirs.npz

Names, shapes and traps are in docs/porting.md. benchmarks/speed.py times `Port.update`.
"""

import sys
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

Arrays = dict[str, np.ndarray]
ALGOS = "iborm", "smadron", "smadqn", "dqn"


def part(given: Arrays, prefix: str) -> Arrays:
    return {key.removeprefix(prefix): given[key] for key in given if key.startswith(prefix)}


def mlp(network: dict, x: Array) -> Array:
    last = len(network) // 2
    for layer in range(1, last):
        x = jax.nn.relu(x @ network[f"w{layer}"] + network[f"b{layer}"])
    return x @ network[f"w{last}"] + network[f"b{last}"]


def adam(state: dict, name: str, gradient: dict, rate: float) -> None:
    t = state["adam_steps"][name] = state["adam_steps"][name] + 1
    weights, m, v = (state[kind][name] for kind in ("weights", "adam_m", "adam_v"))
    for key, g in gradient.items():
        m[key], v[key] = 0.9 * m[key] + 0.1 * g, 0.999 * v[key] + 0.001 * g**2
        m_hat, v_hat = m[key] / (1 - 0.9**t), v[key] / (1 - 0.999**t)
        weights[key] -= rate * m_hat / (jnp.sqrt(v_hat) + 1e-8)


def encode(setting: dict, nets: dict, behaviour: Array) -> Array:
    if "encoder" not in nets:
        return behaviour[..., :0] if setting["algo"] == "dqn" else behaviour
    activation = jnp.tanh if setting["code_activation"] == "tanh" else jax.nn.relu
    return setting["code_scale"] * activation(mlp(nets["encoder"], behaviour))


def g_values(setting: dict, network: dict, own: Array, z: Array) -> Array:
    values = mlp(network, jnp.concatenate([own, z.reshape(len(z), -1)], -1))
    return values + 1e30 * (own[:, : setting["actions"]] - 1) if setting["masked"] else values


def td_target(setting: dict, nets: dict, batch: dict, z: Array) -> Array:
    values = chooser = g_values(setting, nets["target"], batch["next_own"], z)
    if setting["double"]:
        chooser = g_values(setting, nets["decision"], batch["next_own"], z)
    best_next = values[jnp.arange(len(values)), chooser.argmax(-1)]
    return batch["reward"] + setting["gamma"] * batch["continues"] * best_next


def dv_terms(critic: dict, x: Array, z: Array, order: Array) -> tuple[Array, Array]:
    """E[T] on true pairs, and log E[exp T] on shuffled ones."""
    joint, shuffled = mlp(
        critic, jnp.concatenate([jnp.stack([x, x[order]]), jnp.stack([z, z])], -1)
    )
    return joint.mean(), jax.nn.logsumexp(shuffled) - jnp.log(shuffled.size)


def critic_loss(critic: dict, x: Array, z: Array, order: Array, log_average: Array) -> tuple:
    joint, log_mean = dv_terms(critic, x, z, order)
    log_average = jnp.logaddexp(log_average + jnp.log(0.99), log_mean + jnp.log(0.01))
    return jnp.exp(log_mean - jax.lax.stop_gradient(log_average)) - joint, log_average


def update(setting: dict, state: dict, batch: dict) -> tuple[dict, dict, dict]:
    """Lines 12 to 16 of Algorithm 1. Returns the new state, the values and the gradients."""
    nets, behaviour, grads = state["weights"], batch["next_behaviour"], {}
    actions = jax.nn.one_hot(batch["teammate_actions"], setting["actions"])
    inputs = {"critic_observation": behaviour, "critic_action": actions}
    critics = {name: x for name, x in inputs.items() if name in nets}

    z = encode(setting, nets, behaviour)
    y = td_target(setting, nets, batch, z)
    for name, x in critics.items():
        grads[name], state["log_average"][name] = jax.grad(critic_loss, has_aux=True)(
            nets[name], x, z, batch["negatives"], state["log_average"][name]
        )
        adam(state, name, grads[name], setting["mine_learning_rate"])

    def equation_8(learners: dict) -> tuple[Array, dict]:
        z = encode(setting, learners, behaviour)  # the compiler merges this with the one above
        known = z if setting["hindsight"] else encode(setting, learners, batch["behaviour"])
        values = g_values(setting, learners["decision"], batch["own"], known)
        out = {"prediction": values[jnp.arange(len(y)), batch["action"]]}
        out["td_loss"] = jnp.mean((out["prediction"] - y) ** 2)
        loss = setting["lambda1"] * out["td_loss"]
        if "classifier" in learners:
            log_p = jax.nn.log_softmax(mlp(learners["classifier"], z))
            out["cross_entropy"] = -(actions * log_p).sum() / max(1, batch["teammate_actions"].size)
            loss += out["cross_entropy"]
        for name, x in critics.items():
            joint, log_mean = dv_terms(nets[name], x, z, batch["negatives"])
            out[name.replace("critic", "mi")] = joint - log_mean
        if critics:
            loss += setting["lambda2"] * out["mi_observation"]
            loss -= setting["lambda3"] * out["mi_action"]
        return loss, out | {"loss": loss}

    learners = {name: net for name, net in nets.items() if name not in ("target", *critics)}
    learner_grads, values = jax.grad(equation_8, has_aux=True)(learners)
    for name, gradient in learner_grads.items():
        adam(state, name, gradient, setting["learning_rate"])
    for key, weights in nets["decision"].items():
        nets["target"][key] += setting["target_rate"] * (weights - nets["target"][key])
    return state, values | {"z": z, "td_target": y}, grads | learner_grads


class Port:
    """Starts from the settings, weights and optimiser state in an exported file."""

    def __init__(self, given: Arrays) -> None:
        self.setting = {name: value.item() for name, value in part(given, "setting/").items()}
        if self.setting["algo"] not in ALGOS:
            raise SystemExit(f"this port has {', '.join(ALGOS)}, but not {self.setting['algo']}")
        names = {key.split("/")[0] for key in part(given, "before/")}
        state = {"weights": {name: part(given, f"before/{name}/") for name in names}}
        for kind in ("adam_m", "adam_v"):
            state[kind] = {name: part(given, f"{kind}/{name}/") for name in names}
        state |= {kind: part(given, f"{kind}/") for kind in ("adam_steps", "log_average")}
        self.state = jax.tree.map(jnp.array, state)
        step = partial(update, self.setting)
        self.compiled = jax.jit(lambda state, batch: step(state, batch)[0], donate_argnums=0)

    def update(self, batch: dict) -> dict:
        """One update as in training: it reuses the state's memory, and reports nothing else."""
        self.state = self.compiled(self.state, batch)
        return self.state


def exported_batch(given: Arrays) -> dict:
    return jax.tree.map(jnp.array, part(given, "batch/"))


def answer(port: Port, given: Arrays) -> Arrays:
    """Run the exported update, and name the results as `check-port` expects them."""
    state, values, grads = jax.jit(partial(update, port.setting))(port.state, exported_batch(given))
    values["log_average"] = state["log_average"]
    results = {"value": values, "grad": grads, "after": state["weights"]}
    return {
        "/".join(step.key for step in path): np.asarray(value)
        for path, value in jax.tree.leaves_with_path(results)
    }


if __name__ == "__main__":
    ours, theirs = sys.argv[1:]
    exported = dict(np.load(ours))
    np.savez(theirs, allow_pickle=False, **answer(Port(exported), exported))

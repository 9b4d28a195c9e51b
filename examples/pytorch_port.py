"""IBORM and its baselines in plain PyTorch, with none of tinyiborm's engine.

    tinyiborm export pretrained:iborm --out ours.npz
    python examples/pytorch_port.py ours.npz theirs.npz
    tinyiborm check-port ours.npz theirs.npz

Names, shapes and traps are in docs/porting.md. benchmarks/speed.py times `Port.train`.
"""

import math
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

Arrays = dict[str, np.ndarray]
Tensors = dict[str, Tensor]
ALGOS = "iborm", "iborm-belief", "iborm-vib", "smadron", "smadqn", "dqn"


class Port:
    """Starts from the settings, weights and optimiser state in an exported file."""

    def __init__(self, given: Arrays) -> None:
        self.setting = {k[8:]: v.item() for k, v in given.items() if k.startswith("setting/")}
        if self.setting["algo"] not in ALGOS:
            raise SystemExit(f"this port has {', '.join(ALGOS)}, but not {self.setting['algo']}")
        names = dict.fromkeys(k.split("/")[1] for k in given if k.startswith("before/"))
        self.nets = {name: self.load_network(given, name) for name in names}
        self.target = self.nets["target"].requires_grad_(False)
        self.critics = [name for name in names if name.startswith("critic")]
        self.learners = [name for name in names if name not in ("target", *self.critics)]
        self.log_average = {c: torch.tensor(given[f"log_average/{c}"].item()) for c in self.critics}
        self.optimizer = self.load_adam(given, self.learners, self.setting["learning_rate"])
        if self.critics:
            rate = self.setting["mine_learning_rate"]
            self.critic_optimizer = self.load_adam(given, self.critics, rate)
        self.weights = self.optimizer.param_groups[0]["params"]

    @staticmethod
    def load_network(given: Arrays, name: str) -> nn.Sequential:
        layers: list[nn.Module] = []
        for number in range(1, 1 + sum(k.startswith(f"before/{name}/w") for k in given)):
            weights, bias = (given[f"before/{name}/{kind}{number}"] for kind in "wb")
            layer = nn.Linear(*weights.shape)
            layer.load_state_dict({"weight": torch.tensor(weights.T), "bias": torch.tensor(bias)})
            layers += [layer, nn.ReLU()]
        return nn.Sequential(*layers[:-1])

    def parameters(self, *names: str) -> dict[str, nn.Parameter]:
        """By their exported names, such as decision/w1."""
        return {
            f"{name}/{'wb'[index % 2]}{index // 2 + 1}": parameter
            for name in names
            for index, parameter in enumerate(self.nets[name].parameters())
        }

    def load_adam(self, given: Arrays, names: list[str], rate: float) -> torch.optim.Adam:
        optimizer = torch.optim.Adam(self.parameters(*names).values(), rate, fused=True)
        for key, parameter in self.parameters(*names).items():
            optimizer.state[parameter] = {
                "step": torch.tensor(float(given[f"adam_steps/{key.split('/')[0]}"])),
                "exp_avg": torch.tensor(given[f"adam_m/{key}"].T.copy()),
                "exp_avg_sq": torch.tensor(given[f"adam_v/{key}"].T.copy()),
            }
        return optimizer

    def encode(self, behaviour: Tensor) -> Tensor:
        if "encoder" not in self.nets:
            return behaviour[..., :0] if self.setting["algo"] == "dqn" else behaviour
        h = self.nets["encoder"](behaviour)
        if self.setting["algo"] == "iborm-vib":
            return h
        z = h.tanh() if self.setting["code_activation"] == "tanh" else h.relu()
        return self.setting["code_scale"] * z

    @torch.no_grad()
    def belief(self, z: Tensor) -> Tensor:
        return self.nets["classifier"](z).softmax(-1)

    def g_values(self, network: str, own: Tensor, z: Tensor) -> Tensor:
        if self.setting["algo"] == "iborm-belief":
            z = self.belief(z)
        if self.setting["algo"] == "iborm-vib":
            z = self.setting["code_scale"] * z
        values = self.nets[network](torch.cat([own, z.flatten(-2)], -1))
        if self.setting["masked"]:
            return values + 1e30 * (own[..., : self.setting["actions"]] - 1)
        return values

    @torch.no_grad()
    def td_target(self, batch: Tensors, z: Tensor) -> Tensor:
        values = chooser = self.g_values("target", batch["next_own"], z)
        if self.setting["double"]:
            chooser = self.g_values("decision", batch["next_own"], z)
        best_next = values.gather(1, chooser.argmax(1, keepdim=True)).squeeze(1)
        return batch["reward"] + self.setting["gamma"] * batch["continues"] * best_next

    def dv_terms(self, critic: str, x: Tensor, z: Tensor, order: Tensor) -> tuple[Tensor, Tensor]:
        """E[T] on true pairs, and log E[exp T] on shuffled ones."""
        pairs = torch.cat([torch.stack([x, x[order]]), z.expand(2, *z.shape)], -1)
        joint, shuffled = self.nets[critic](pairs).flatten(1)
        return joint.mean(), shuffled.logsumexp(0) - math.log(len(shuffled))

    def fit_critics(self, inputs: Tensors, z: Tensor, order: Tensor) -> None:
        losses = []
        for critic, x in inputs.items():
            joint, log_mean = self.dv_terms(critic, x, z, order)
            kept, added = self.log_average[critic] + math.log(0.99), log_mean + math.log(0.01)
            self.log_average[critic] = torch.logaddexp(kept, added.detach())
            losses.append((log_mean - self.log_average[critic]).exp() - joint)
        self.critic_optimizer.zero_grad()
        (losses[0] + losses[1]).backward()
        self.critic_optimizer.step()

    def update(self, batch: Tensors) -> Tensors:
        """Lines 12 to 16 of Algorithm 1. Returns the quantities on the way."""
        setting, labels = self.setting, batch["teammate_actions"]
        z = self.encode(batch["next_behaviour"])
        if self.critics:
            actions = (labels[..., None] == torch.arange(setting["actions"])).float()
            inputs = {"critic_observation": batch["next_behaviour"], "critic_action": actions}
            self.fit_critics(inputs, z.detach(), batch["negatives"])
        y = self.td_target(batch, z)
        known = z if setting["hindsight"] else self.encode(batch["behaviour"])
        values = self.g_values("decision", batch["own"], known)
        prediction = values.gather(1, batch["action"][:, None]).squeeze(1)
        out = {"z": z, "td_target": y, "prediction": prediction}
        if setting["algo"] == "iborm-belief":
            out["belief"] = self.belief(z)
        out["td_loss"] = F.mse_loss(prediction, y)
        loss = setting["lambda1"] * out["td_loss"]
        if "classifier" in self.nets:
            logits = self.nets["classifier"](z + batch["noise"] if "noise" in batch else z).flatten(
                0, 1
            )
            total = F.cross_entropy(logits, labels.flatten(), ignore_index=-1, reduction="sum")
            out["cross_entropy"] = total / max(1, len(logits))
            loss = loss + out["cross_entropy"]
        if self.critics:
            for critic, x in inputs.items():
                joint, log_mean = self.dv_terms(critic, x, z, batch["negatives"])
                out[critic.replace("critic", "mi")] = joint - log_mean
            loss = loss + setting["lambda2"] * out["mi_observation"]
            loss = loss - setting["lambda3"] * out["mi_action"]
        if setting["algo"] == "iborm-vib" and labels.numel():
            out["rate"] = z.square().mean((0, 1)).log1p().sum() / 2
            loss = loss + setting["lambda2"] * out["rate"]
        self.optimizer.zero_grad()
        loss.backward(inputs=self.weights)  # the critics stay frozen
        self.optimizer.step()
        with torch.no_grad():
            online = self.nets["decision"].parameters()
            for slow, fast in zip(self.target.parameters(), online, strict=True):
                slow.lerp_(fast, setting["target_rate"])
        return out | {"loss": loss}

    @torch.no_grad()
    def act(self, seen: Any) -> np.ndarray:
        own, behaviour = map(torch.from_numpy, seen)
        return self.g_values("decision", own, self.encode(behaviour)).argmax(-1).numpy()

    def train(self, task: Any, rollout_type: Any, rng: np.random.Generator) -> Iterator[int]:
        """Algorithm 1 on navigation, given the task and its `Rollout`. Yields the update count."""
        setting, capacity = self.setting, self.setting["replay_size"]
        replay: Arrays = {}
        added = steps = updates = 0
        for done in range(0, setting["episodes"], setting["side_by_side"]):
            left = (1 - done / setting["episodes"]) / max(setting["anneal"], 1e-9)
            self.optimizer.param_groups[0]["lr"] = setting["learning_rate"] * min(1, left)
            task.reset(rng, setting["side_by_side"])
            rollout = rollout_type(task, setting["side_by_side"])
            for new in rollout.transitions(self.act):
                replay = replay or {k: v[:1].repeat(capacity, 0) for k, v in new.items()}
                slots = (added + np.arange(len(new["action"]))) % capacity
                for name, rows in new.items():
                    replay[name][slots] = rows
                added, steps = added + len(slots), steps + len(rollout.live)
                while updates < (steps - setting["warmup"]) // setting["update_every"]:
                    slots = rng.choice(min(added, capacity), setting["batch_size"], replace=False)
                    batch = {k: torch.from_numpy(v[slots]) for k, v in replay.items()}
                    self.update(batch | {"negatives": torch.arange(len(slots)).roll(1)})
                    updates += 1
            yield updates


def exported_batch(given: Arrays) -> Tensors:
    return {k[6:]: torch.tensor(v) for k, v in given.items() if k.startswith("batch/")}


def answer(port: Port, given: Arrays) -> Arrays:
    """Run the exported update, and name the results as `check-port` expects them."""
    results = {f"value/{name}": v for name, v in port.update(exported_batch(given)).items()}
    results |= {f"value/log_average/{name}": v for name, v in port.log_average.items()}
    for key, parameter in port.parameters(*port.nets).items():
        results[f"after/{key}"] = parameter.t()
        if parameter.grad is not None:
            results[f"grad/{key}"] = parameter.grad.t()
    return {name: value.detach().numpy() for name, value in results.items()}


if __name__ == "__main__":
    ours, theirs = sys.argv[1:]
    exported = dict(np.load(ours))
    np.savez(theirs, allow_pickle=False, **answer(Port(exported), exported))

"""A bottleneck with a known answer: python benchmarks/information_curve.py FOLDER

x and y are Gaussians with correlation ρ. A code of x is trained to predict y, and pays `weight`
for each nat that it holds about x. docs/methods/iborm-vib.md explains it.
"""

import math
from pathlib import Path

import autograd.numpy as anp
import click
import numpy as np

from tinyiborm import estimate_mi
from tinyiborm.common import Array, Arrays
from tinyiborm.common.files import write_csv
from tinyiborm.engine.autodiff import differentiate, stop_gradient
from tinyiborm.engine.mine import Mine
from tinyiborm.engine.mlp import MLP
from tinyiborm.engine.ops import squared_error
from tinyiborm.engine.optim import Adam, annealed
from tinyiborm.lab.plots.canvas import panels, save
from tinyiborm.methods.readers import rate_of

RHO, WEIGHTS = 0.9, (0.02, 0.05, 0.1, 0.2, 0.4, 0.6, 0.9)
VARIATIONAL, MINE, NOISY_MINE = "variational", "MINE, as in IBORM", "MINE on a noisy code"
STEPS, BATCH, HELD_OUT = 2000, 256, 20_000


def most_about_y(nats_about_x: Array | float) -> Array:
    """The information curve: no code can lie above it."""
    return -np.log(1 - RHO**2 * (1 - np.exp(-2 * nats_about_x))) / 2


def best_rate(weight: float) -> float:
    """Where the curve's slope is `weight`. It is never steeper than ρ²."""
    return max(0.0, math.log(RHO**2 * (1 - weight) / (weight * (1 - RHO**2))) / 2)


def compress(version: str, weight: float, seed: int = 0) -> tuple[dict[str, float], Array, Array]:
    """Train a code. Returns its own account of itself, and held-out samples of x and z."""
    rng, network = np.random.default_rng(seed), MLP(1, 32, 1)
    params = {"encoder": network.init(rng), "decoder": network.init(rng, 0.1)}
    critic = None if version == VARIATIONAL else Mine(rng, 2, 0.01)
    adam = Adam(params)

    def objective(params: Arrays, rows: int = BATCH) -> Arrays:
        x, rest, noise = rng.standard_normal((3, rows, 1), np.float32)
        y = RHO * x + math.sqrt(1 - RHO**2) * rest
        mu = network(params["encoder"], x)
        z = mu if version == MINE else mu + noise
        if critic:
            critic.fit(x, stop_gradient(z))
        claimed = critic.estimate(x, z) if critic else rate_of(mu)
        error = squared_error(network(params["decoder"], z), y)
        about_y = anp.log(y.var() / error) / 2  # a lower bound on I(z; y), as the classifier's is
        loss = weight * claimed - about_y
        return {"loss": loss, "claimed": claimed, "about_y": about_y, "x": x, "z": z}

    for step in range(STEPS):
        adam.step(params, differentiate(objective, params)[1], annealed(0.01, step / STEPS, 1.0))
    test = objective(params, HELD_OUT)
    return {name: float(test[name]) for name in ("claimed", "about_y")}, test["x"], test["z"]


def draw(rows: list[dict], out: Path) -> None:
    figure, (axis,) = panels(1, size=(7, 4))
    nats = np.linspace(0, 1.05 * max(row["measured"] for row in rows), 200)
    axis.plot(nats, most_about_y(nats), color="black", linewidth=1, label="the best possible")
    for version, style in ((VARIATIONAL, "oC2"), (MINE, "sC3"), (NOISY_MINE, "^C0")):
        own = [row for row in rows if row["version"] == version]
        claimed, measured, about_y = (
            [row[name] for row in own] for name in ("claimed", "measured", "about_y")
        )
        claimed = np.maximum(claimed, 0)  # a critic that is fooled outright goes far below
        axis.hlines(about_y, claimed, measured, color=style[1:], linewidth=0.6, alpha=0.4)
        axis.plot(claimed, about_y, style, markerfacecolor="none", markersize=9)
        axis.plot(measured, about_y, style, markersize=5, label=version)
    axis.set(xlabel="I(x; z), nats", ylabel="I(z; y), nats")
    axis.legend(title="hollow: its own estimate\nfilled: a fresh one", loc=(0.55, 0.14))
    save(figure, out)


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
def main(folder: Path) -> None:
    rows = []
    for version in (VARIATIONAL, MINE, NOISY_MINE):
        for weight in WEIGHTS:
            own, x, z = compress(version, weight)
            found = {"best_rate": best_rate(weight), **own, "measured": estimate_mi(x, z)}
            found["below_curve"] = float(most_about_y(found["measured"])) - own["about_y"]
            rows.append({"version": version, "weight": weight} | found)
            print(version, weight, *(f"{name} {value:.3f}" for name, value in found.items()))
    write_csv(folder / "information-curve.csv", rows)
    draw(rows, folder / "information-curve.png")


if __name__ == "__main__":
    main()

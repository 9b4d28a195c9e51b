"""Levers: a task that can only be solved by modelling the partner. Rules: docs/reading.md.

The task was built to show one effect. A partner's appearance (its `looks`) identifies the partner,
but only its pulls reveal its favourite lever. A learner that memorises appearances does well with
its training partners (its `acquaintances`), and badly with new partners.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from tinyiborm.common import ACQUAINTANCES, EVALUATION, Array, Watch
from tinyiborm.common.settings import setting
from tinyiborm.envs.kind import DISCRETE, Frame, Kind, refuse_options
from tinyiborm.envs.protocol import FullTask, Observation, Rollout, Step
from tinyiborm.envs.returns import score_policy

LEVERS, ROUNDS = 5, 20
# A partner pulls its favourite lever with this probability, and otherwise a random lever.
LOYALTY = 0.5
# The expected returns of three policies with a new partner. The tests derive these numbers.
CEILINGS = {"counting its true pulls": 0.53, "copying its last pull": 0.39, "chance": 0.2}


class Levers(FullTask):
    """One learner, with one partner in each episode."""

    actions = LEVERS

    def __init__(self, acquaintances: int, looks: int, blur: float, seed: int = 0) -> None:
        """With 0 `acquaintances`, every partner is new. `seed` chooses the acquaintances' looks."""
        self.blur, rng = blur, np.random.default_rng([seed, ACQUAINTANCES])
        self.known_looks = rng.standard_normal((acquaintances, looks), np.float32)

    def reset(self, rng: np.random.Generator, episodes: int) -> None:
        acquaintances, looks = self.known_looks.shape
        who = rng.integers(acquaintances or LEVERS, size=episodes)
        self.favourites = who % LEVERS
        new_looks = rng.standard_normal((episodes, looks), np.float32)
        self.looks = self.known_looks[who] if acquaintances else new_looks
        # The partner has its own generator, so its pulls are the same whichever policy plays.
        self.partner_rng, self.time = np.random.default_rng(rng.integers(2**63)), 0
        self.pulls = np.zeros((episodes, 0), int)  # the partner's pull in each round so far
        self.show(np.zeros((episodes, LEVERS)))

    def show(self, last_pull: Array) -> None:
        blurred = self.partner_rng.normal(last_pull, self.blur)
        self.behaviour = np.concatenate([blurred, self.looks], 1, dtype=np.float32)

    def observe(self) -> Observation:
        time = np.full((len(self.looks), 1, 1), self.time / ROUNDS, np.float32)
        return Observation(time, self.behaviour[:, None, None])

    def partner_pulls(self) -> Array:
        episodes = len(self.favourites)
        is_loyal = self.partner_rng.random(episodes) < LOYALTY
        return np.where(is_loyal, self.favourites, self.partner_rng.integers(LEVERS, size=episodes))

    def step(self, actions: Array) -> Step:
        pulls = self.partner_pulls()
        self.pulls, self.time = np.c_[self.pulls, pulls], self.time + 1
        self.show(np.eye(LEVERS)[pulls])
        over = np.full(len(pulls), self.time == ROUNDS)
        rewards = (actions == pulls[:, None]) / ROUNDS
        return Step(rewards, pulls[:, None, None], over, truncated=np.zeros_like(over))

    def keep(self, running: Array) -> None:
        self.favourites, self.looks = self.favourites[running], self.looks[running]
        self.pulls, self.behaviour = self.pulls[running], self.behaviour[running]


def count(task: Levers) -> Array:
    """Pull the lever that the partner has pulled most often. This is optimal with a new partner."""
    return np.eye(LEVERS)[task.pulls].sum(1).argmax(1)[:, None]


def copy(task: Levers) -> Array:
    """Repeat the partner's last pull. With a new partner, this is optimal without memory."""
    return task.pulls[:, -1:] if task.time else np.zeros((len(task.pulls), 1), int)


def _draw_beliefs(axis: Any, believed: list[Array], theirs: Array) -> None:
    edges = 0.5, len(believed) + 0.5, -0.5, LEVERS - 0.5
    style = {"cmap": "Blues", "vmin": 0, "vmax": 1, "origin": "lower", "aspect": "auto"}
    shades = axis.imshow(np.transpose(believed), extent=edges, **style)
    axis.figure.colorbar(shades, label="probability")
    axis.plot(np.arange(1, len(theirs) + 1), theirs, "C1o", markersize=11, fillstyle="none")
    axis.set(title="the learner's belief about each pull", xlabel="round", ylabel="lever")


def draw(
    ours: list[int], theirs: Array, favourite: int, believed: list[Array], figure: Any
) -> None:
    """Draw the rounds so far. `believed` holds a belief about each pull, or is empty."""
    panels = 2 if believed else 1
    figure.set_size_inches(6, 2.8 * panels)
    axis, rounds = figure.add_subplot(panels, 1, 1), np.arange(1, len(ours) + 1)
    if believed:
        _draw_beliefs(figure.add_subplot(panels, 1, 2, sharex=axis, sharey=axis), believed, theirs)
    axis.axhspan(favourite - 0.4, favourite + 0.4, color="0.92", label="the partner's favourite")
    axis.plot(rounds, theirs, "C1o", markersize=11, fillstyle="none", label="partner")
    axis.plot(rounds, ours, "C0o", markersize=5, label="learner")
    axis.set(xlim=(0.3, ROUNDS + 0.7), ylim=(-0.5, LEVERS - 0.5), xlabel="round", ylabel="lever")
    axis.set(xticks=[1, 5, 10, 15, ROUNDS], yticks=range(LEVERS))
    axis.set_title(f"round {len(ours)}: return {np.sum(theirs == ours) / ROUNDS:.2f}")
    figure.legend(loc="outside lower center", ncols=3, frameon=False)


@dataclass
class LeversKind(Kind):
    name, normalised, scripts = "levers", False, {"count": count, "copy": copy}
    test_episodes, side_by_side = 2000, 500

    acquaintances: int = setting(
        20, "Number of training partners. With 0, every episode has a new partner.", 0, 100_000
    )
    looks: int = setting(8, "Number of features that make up a partner's appearance.", 0, 256)
    blur: float = setting(
        0.25, "Standard deviation of the noise on the observation of a partner's last pull.", 0, 100
    )

    def make(self, needs: str = DISCRETE) -> Levers:
        return self.make_for_run(needs, seed=0)

    def make_for_run(self, needs: str, seed: int) -> Levers:
        self.require(needs, DISCRETE)
        return Levers(self.acquaintances, self.looks, self.blur, seed)

    def test_task(self, player: Any) -> Levers:
        return Levers(0, self.looks, self.blur)

    def score(
        self, player: Any, episodes: int | None, seed: int, watch: Watch, **options: Any
    ) -> dict[str, Any]:
        """Evaluate with new partners. The score with training partners becomes a baseline."""
        episodes = episodes or self.test_episodes
        known = score_policy(player.task, player.policy, episodes, seed, self.side_by_side)
        player.task.seating.inner = new = self.test_task(player)
        scores = super().score(player, episodes, seed, watch, **options)
        scores["baselines"]["count"] = score_policy(new, count, episodes, seed, self.side_by_side)
        scores["baselines"] = {"with its acquaintances": known} | scores["baselines"]
        return scores | {"acquaintances_return": known["team_return"]}

    def film(
        self, player: Any, seed: int, beliefs: Callable[[], Array] | None = None, **options: Any
    ) -> Iterator[Frame]:
        refuse_options("is for navigation only", **options)
        player.task.seating.inner = task = self.test_task(player)
        player.task.reset(np.random.default_rng([seed, EVALUATION]), 1)
        ours: list[int] = []
        believed: list[Array] = []
        for actions, _ in Rollout(player.task, 1).play(player.policy):
            ours = [*ours, actions.item()]
            believed = [*believed, beliefs()[0, 0, 0]] if beliefs else []
            yield partial(draw, ours, task.pulls[0], task.favourites[0], believed)

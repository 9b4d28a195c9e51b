"""Scores a run or a script, alone or with partners. How is up to its kind of task."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from tinyiborm.common import EVALUATION, MAX_SEED, UserError, Watch
from tinyiborm.common.settings import checked
from tinyiborm.envs import find_kind
from tinyiborm.envs.kind import Kind, refuse_options
from tinyiborm.envs.partners import Partner
from tinyiborm.envs.players import Script
from tinyiborm.experiments.guests import Guest, as_text, find_guests, met_by
from tinyiborm.experiments.plans import Plan, partner_for
from tinyiborm.experiments.report import Scores
from tinyiborm.experiments.runs import refuse_run_file
from tinyiborm.experiments.trained import Trained, load
from tinyiborm.methods.base import MAX_TEST_EPISODES


@dataclass
class Sitting:
    """A player at its task, and the partners that it is to meet."""

    kind: Kind
    player: Any
    partners: list[Partner]
    seen: set[str]  # the names of those partners that it has trained with
    about: dict[str, Any]  # how its training went


def _about(trained: Trained) -> dict[str, Any]:
    method, settings = trained.method, trained.plan.settings
    about = {
        "finished": method.done >= method.total and not trained.diverged,
        "diverged": trained.diverged,
        "trained": {"done": int(method.done), "total": method.total, "unit": method.unit},
    }
    about |= {"sampled": True} if method.samples else {}
    return about | ({"hindsight": settings["hindsight"]} if "hindsight" in settings else {})


@contextmanager
def open_player(
    source: str | Path,
    seed: int,
    task: Any = None,
    plan: Plan | None = None,
    partners: Any = None,
    env: str | None = None,
) -> Iterator[Sitting]:
    """Without `partners`, a run meets its test partners, or else those that it trained with."""
    checked("seed", seed, int, 0, MAX_SEED)
    scripts = find_kind(name := env or "navigation").scripts if task is None else {}
    functions, guests, about = dict(plan.functions) if plan else {}, [], {}
    player: Any
    with ExitStack() as closing:
        if source in scripts:
            kind = find_kind(name)(name)
            player = Script(scripts[str(source)], kind.make())
        elif ":" not in str(source) and not Path(source).exists():
            listed = ", ".join(scripts) or "none"
            raise UserError(f"no run at {source}, nor is it a script of --env {name} ({listed})")
        else:
            trained = closing.enter_context(Trained.open(source, task, plan))
            kind, player, about = trained.plan.kind, trained.method, _about(trained)
            if env not in (None, kind.env):
                raise UserError(f"the run was trained on {kind.env}, not on {env}")
            if partners is None:
                trained.plan.gather(trained.run.folder)
                guests = trained.plan.guests(test=True)
        if partners is not None:
            if kind.name == "board games":
                raise UserError("a board game has an --opponent, and no --partners")
            guests = find_guests(as_text(partners, functions), kind.scripts)
        met = met_by(Guest.of_run(source)) if guests and about else set()
        player.rng = np.random.default_rng([seed, EVALUATION, MAX_SEED])
        yield Sitting(
            kind,
            player,
            partners=[partner_for(guest, kind, functions) for guest in guests],
            seen={guest.name for guest in guests if guest.marks() & met},
            about=about,
        )


def evaluate(
    source: str | Path,
    episodes: int | None = None,
    seed: int = 0,
    trace: str | Path | None = None,
    opponent: str | None = None,
    task: Any = None,
    watch: Watch = lambda done, total, unit: None,
    plan: Plan | None = None,
    partners: Any = None,
    env: str | None = None,
    **options: Any,
) -> Scores:
    """Play episodes that training never draws, and return what `eval --json` prints.

    `source` is a run folder, pretrained:NAME, or a script of the task `env`. `options` are those
    of navigation, and `tasks`. `task` is for a run on a task object of your own. A caller that
    holds the run's `plan` may pass it, so that nothing is looked up by name.
    """
    if episodes is not None:
        checked("episodes", episodes, int, 1, MAX_TEST_EPISODES)
    if trace:
        refuse_run_file(Path(trace))
    rival = load(opponent) if opponent and Path(opponent, "config.json").exists() else opponent
    with open_player(source, seed, task, plan, partners, env) as sitting:
        kind, player = sitting.kind, sitting.player
        if not hasattr(player, "match"):
            refuse_options("is for board games only", opponent=opponent)
        if len(sitting.partners) > 1:
            refuse_options("records the episodes with one partner, not several", trace=trace)
        if sitting.about and not options.get("tasks"):
            episodes = episodes or player.config.test_episodes
        first_draws = player.rng.bit_generator.state

        def score(*seated: Partner) -> dict[str, Any]:
            player.socket.seat(seated)
            player.rng.bit_generator.state = first_draws
            return kind.score(player, episodes, seed, watch, trace=trace, opponent=rival, **options)

        each = {partner.name: score(partner) for partner in sitting.partners}
        scores = Scores({"env": kind.env} | (_mean(list(each.values())) if each else score()))
    if each:
        scores["partners"] = {name: each[name] | {"seen": name in sitting.seen} for name in each}
    scores.update(sitting.about | ({"opponent": str(opponent)} if opponent else {}))
    return scores


def _mean(parts: list[Any]) -> Any:
    """Of scores with the same form, number by number. That keeps an interval on the safe side."""
    known = [part for part in parts if part is not None]
    if all(part == parts[0] for part in parts) or isinstance(known[0], str | bool):
        return parts[0]
    if isinstance(known[0], dict):
        names = dict.fromkeys(name for part in known for name in part)
        # A task may mention success only when it comes.
        missing = {"success_rate": 0.0}
        return {name: _mean([(missing | part).get(name) for part in known]) for name in names}
    if isinstance(known[0], list):
        return [_mean(list(column)) for column in zip(*known, strict=True)]
    return fmean(known)

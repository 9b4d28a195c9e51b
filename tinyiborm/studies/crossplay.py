"""`crossplay`: each policy takes one seat, with each policy in all the other seats."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from tinyiborm.common import EVALUATION, MAX_SEED, UserError, Watch
from tinyiborm.common.files import write_csv, write_text
from tinyiborm.common.progress import Progress
from tinyiborm.common.settings import checked
from tinyiborm.envs import KINDS, find_kind
from tinyiborm.envs.kind import Kind
from tinyiborm.envs.players import Script
from tinyiborm.experiments.guests import Functions, Guest, as_text, find_guests, met_by
from tinyiborm.experiments.plans import Plan, partner_for, player_for
from tinyiborm.methods.base import MAX_TEST_EPISODES
from tinyiborm.plots.canvas import picture
from tinyiborm.plots.comparisons import plot_matrix
from tinyiborm.sweeps.folder import refuse_overwriting
from tinyiborm.sweeps.tables import Result, Rows, cell, heading, matching, table

SELF, SEEN, UNSEEN = PAIRINGS = "itself", "training partners", "unseen partners"


def _labels(guests: list[Guest]) -> list[str]:
    """Their names, less the folders and the swept settings that they all share."""
    words = [Path(guest.name).name.split("_") for guest in guests]
    swept = [set(own) for own in words if any(word.startswith("seed=") for word in own)]
    shared = set.intersection(*swept) if swept else set()
    short = [" ".join([first, *(w for w in rest if w not in shared)]) for first, *rest in words]
    return short if len(set(short)) == len(short) else [guest.name for guest in guests]


@contextmanager
def _seated(guest: Guest, kind: Kind, functions: Functions) -> Iterator[tuple[Kind, Any]]:
    """The guest as the player who is scored, with the task as it sees it."""
    player: Any
    if guest.run:
        plan, player = player_for(guest, kind)
        kind = plan.kind
    elif function := functions.get(guest.name):
        player = Script(lambda task: np.asarray(function(task.observe())), kind.make())
    else:
        player = Script(kind.scripts[guest.name], kind.make())
    try:
        yield kind, player
    finally:
        kind.close(player.socket.bare)


def play_pairs(
    sources: Any, episodes: int, seed: int, env: str | None, task: Any, watch: Watch
) -> list[Result]:
    """A row for each pair. Its score is what `evaluate` gives for that partner."""
    functions: Functions = {}
    text = as_text(sources, functions)
    runs = [g.run for g in find_guests(text, [s for k in KINDS for s in k.scripts]) if g.run]
    kind = (
        Plan.of(runs[0], task).kind if runs else find_kind(env or "navigation")(env or "navigation")
    )
    if env not in (None, kind.env):
        raise UserError(f"{runs[0].folder} was trained on {kind.env}, not on {env}")
    if not (guests := find_guests(text, kind.scripts)):
        raise UserError("name the runs, sweeps, shipped models or scripts that are to play")
    partners = [partner_for(guest, kind, functions) for guest in guests]
    labels, marks, met = _labels(guests), [g.marks() for g in guests], list(map(met_by, guests))
    team, rows = kind.values().get("agents"), []
    for i, guest in enumerate(guests):
        with _seated(guest, kind, functions) as (own_kind, player):
            for j, partner in enumerate(partners):
                player.socket.seat([partner])
                player.rng = np.random.default_rng([seed, EVALUATION, MAX_SEED])
                scores = own_kind.score(player, episodes, seed, lambda *_: None, agents=team)
                summed = "team_return" if "team_return" in scores else "success_rate"
                measure = "own_return" if scores.get("competitive") else summed
                pairing = (
                    SELF if i == j else SEEN if met[i] & marks[j] or met[j] & marks[i] else UNSEEN
                )
                pair = {"learner": labels[i], "partner": labels[j], "pairing": pairing}
                rows.append(pair | {"measure": measure, "score": scores[measure]})
                watch(len(rows), len(guests) ** 2, "pairs")
    return rows


def summed_up(rows: list[Result]) -> str:
    """Each policy's mean score with itself, with those that it trained with, and with the rest."""
    measure, learners = rows[0]["measure"], dict.fromkeys(row["learner"] for row in rows)
    groups = [(name, matching(rows, learner=name)) for name in learners] + [("all", rows)]

    def mean(chosen: list[Result]) -> str:
        return cell([fmean(row["score"] for row in chosen)] if chosen else [], measure)

    lines = ([name, *(mean(matching(own, pairing=p)) for p in PAIRINGS)] for name, own in groups)
    return table([heading(measure), *(f"with {pairing}" for pairing in PAIRINGS)], lines)


def draw(rows: list[Result]) -> Any:
    labels, measure = list(dict.fromkeys(row["learner"] for row in rows)), rows[0]["measure"]
    texts = [cell([row["score"]], measure) + "*" * (row["pairing"] == SEEN) for row in rows]
    key = "\n* they have trained together" * any(row["pairing"] == SEEN for row in rows)
    return plot_matrix(labels, [row["score"] for row in rows], texts, heading(measure) + key)


def crossplay(
    sources: Sequence[Any] | str | Path,
    out: str | Path | None = None,
    episodes: int = 200,
    seed: int = 0,
    env: str | None = None,
    task: Any = None,
    watch: Watch | None = None,
) -> Rows:
    """Score every pair of runs, sweeps' runs, shipped models, scripts and functions of your own.

    Returns a row for each pair. `env` names the task if all are scripts, and `task` is for runs on
    a task object. The folder `out` gets the matrix as crossplay.csv and crossplay.png.
    """
    checked("episodes", episodes, int, 1, MAX_TEST_EPISODES)
    checked("seed", seed, int, 0, MAX_SEED)
    files = [Path(out or "", f"crossplay.{suffix}") for suffix in ("csv", "md", "png")]
    if out:
        refuse_overwriting(files[0], "learner/partner,", *files[1:])
    with Progress(in_logs=False) as progress:
        rows = play_pairs(sources, episodes, seed, env, task, watch or progress.show)
    if out:
        matrix: dict[str, Result] = {}
        for row in rows:
            line = matrix.setdefault(row["learner"], {"learner/partner": row["learner"]})
            line[row["partner"]] = row["score"]
        write_csv(files[0], list(matrix.values()))
        write_text(files[1], summed_up(rows))
    png = picture(draw(rows), files[2] if out else None).base64()
    return Rows(rows, f"{summed_up(rows)}\n![The matrix](data:image/png;base64,{png})")

"""`crossplay`: each policy takes one seat, with each policy in all the other seats."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Any

from tinyiborm.common import UserError, Watch
from tinyiborm.common.files import write_csv, write_text
from tinyiborm.common.progress import Progress
from tinyiborm.envs import KINDS
from tinyiborm.experiments.evaluation import evaluate
from tinyiborm.experiments.guests import as_text, find_guests
from tinyiborm.plots.canvas import picture
from tinyiborm.plots.comparisons import plot_matrix
from tinyiborm.sweeps.folder import refuse_overwriting
from tinyiborm.sweeps.tables import Result, Rows, cell, heading, matching, number, table

SELF, SEEN, UNSEEN = PAIRINGS = "itself", "training partners", "unseen partners"


def _labels(names: list[str]) -> list[str]:
    """The names without their folders, and without the swept settings that they all share."""
    words = [Path(name).name.split("_") for name in names]
    swept = [set(own) for own in words if any(word.startswith("seed=") for word in own)]
    shared = set.intersection(*swept) if swept else set()
    short = [" ".join([first, *(w for w in rest if w not in shared)]) for first, *rest in words]
    return short if len(set(short)) == len(short) else names


def _play_pairs(sources: Any, watch: Watch, **options: Any) -> list[Result]:
    scripts = dict.fromkeys(name for kind in KINDS for name in kind.scripts)
    if not (guests := find_guests(as_text(sources, {}), scripts)):
        raise UserError("name the runs, sweeps, shipped models or scripts that are to play")
    for run in [guest.run for guest in guests if guest.run][:1]:  # The first run sets the task.
        options = {name: run.settings.get(name) for name in ("env", "agents")} | options
    names, found = list(dict.fromkeys(guest.name for guest in guests)), {}
    for name in names:
        found[name] = evaluate(name, partners=names, **options)["partners"]
        watch(len(found), len(names), "rows")
    rows, labels = [], dict(zip(names, _labels(names), strict=True))
    for ours, theirs in product(names, repeat=2):
        scores = found[ours][theirs]
        summed = "team_return" if "team_return" in scores else "success_rate"
        measure = "own_return" if scores.get("competitive") else summed
        met = scores["seen"] or found[theirs][ours]["seen"]
        pair = {"learner": labels[ours], "partner": labels[theirs]}
        pair["pairing"] = SELF if ours == theirs else SEEN if met else UNSEEN
        rows.append(pair | {"measure": measure, "score": scores[measure]})
    return rows


def summed_up(rows: list[Result]) -> str:
    """Each policy's mean score with itself, with those that it trained with, and with the rest."""
    measure, learners = rows[0]["measure"], dict.fromkeys(row["learner"] for row in rows)
    groups = [(name, matching(rows, learner=name)) for name in learners] + [("all", rows)]

    def mean(chosen: list[Result]) -> str:
        return cell([fmean(row["score"] for row in chosen)] if chosen else [], measure)

    lines = ([name, *(mean(matching(own, pairing=p)) for p in PAIRINGS)] for name, own in groups)
    return table([heading(measure), *(f"with {pairing}" for pairing in PAIRINGS)], lines)


def crossplay(
    sources: Sequence[str | Path] | str | Path,
    out: str | Path | None = None,
    episodes: int = 200,
    watch: Watch | None = None,
    **options: Any,
) -> Rows:
    """Score every pair of these runs, sweeps' runs, shipped models and scripts, as a row each.

    The folder `out` gets the matrix as a CSV and a picture. `options` are those of `evaluate`.
    """
    files = [Path(out or "", f"crossplay.{suffix}") for suffix in ("csv", "md", "png")]
    if out:
        refuse_overwriting(files[0], "learner/partner,", *files[1:])
    with Progress(in_logs=False) as progress:
        rows = _play_pairs(sources, watch or progress.show, episodes=episodes, **options)
    if out:
        matrix: dict[str, Result] = {}
        for row in rows:
            line = matrix.setdefault(row["learner"], {"learner/partner": row["learner"]})
            line[row["partner"]] = row["score"]
        write_csv(files[0], list(matrix.values()))
        write_text(files[1], summed_up(rows))
    labels, measure = list(dict.fromkeys(row["learner"] for row in rows)), rows[0]["measure"]
    scores = [row["score"] for row in rows]
    shown = [number(score, scores, measure) for score in scores]
    texts = [text + "*" * (row["pairing"] == SEEN) for text, row in zip(shown, rows, strict=True)]
    key = "\n* one has trained with the other" * any(row["pairing"] == SEEN for row in rows)
    figure = plot_matrix(labels, list(map(float, shown)), texts, heading(measure) + key)
    png = picture(figure, files[2] if out else None).base64()
    return Rows(rows, f"{summed_up(rows)}\n![The matrix](data:image/png;base64,{png})")

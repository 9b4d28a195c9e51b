"""`crossplay`: scores each pair of policies. One plays one agent, and the other plays the rest."""

import re
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Any

from tinyiborm.adapters.kind import OutsideKind
from tinyiborm.common import UserError, Watch
from tinyiborm.common.files import write_csv, write_text
from tinyiborm.common.settings import as_typed
from tinyiborm.lab.evaluation import evaluate
from tinyiborm.lab.kinds import KINDS, TASK_OPTIONS
from tinyiborm.lab.own_partners import OwnPartner
from tinyiborm.lab.partners import RunPartner, find_partners
from tinyiborm.lab.plans import Plan
from tinyiborm.lab.plots.canvas import FORMATS, picture, save, suffixes
from tinyiborm.lab.plots.comparisons import plot_matrix
from tinyiborm.lab.progress import Progress
from tinyiborm.lab.report import NOTES
from tinyiborm.lab.sweeps.folder import refuse_overwriting
from tinyiborm.lab.sweeps.summaries import is_one_team
from tinyiborm.lab.sweeps.tables import Result, Rows, cell, heading, matching, number, table

SELF, SEEN, UNSEEN = PAIRINGS = "itself", "training partners", "unseen partners"


def _labels(names: list[str]) -> list[str]:
    """Short labels for runs: no parent folders, and none of the swept settings that all share."""
    words = [Path(name).name.split("_") for name in names]
    swept = [set(own) for own in words if any(word.startswith("seed=") for word in own)]
    shared = set.intersection(*swept) if swept else set()
    short = [" ".join([first, *(w for w in rest if w not in shared)]) for first, *rest in words]
    # A sweep adds a hash to a long name. The hash is shown only if it is needed to tell runs apart.
    shorter = [re.sub(r" [0-9a-f]{8}(?= seed=)", "", label) for label in short]
    return next((each for each in (shorter, short) if len(set(each)) == len(each)), names)


def _refuse_different_tasks(
    runs: list[RunPartner], has_own: bool, task: Any, view: str | None
) -> None:
    """Refuse runs on different tasks, since each row of the matrix is played on its run's task.

    On a built-in task, runs may differ in their views, because each run keeps its own view. But a
    partner that the user wrote is shown the learner's view. With such a partner, the runs' views
    must agree, unless `view` is given.
    """
    free = {"agents", "view"} if view else {"agents"}
    names = (TASK_OPTIONS if has_own else OutsideKind.settings()).keys() - free
    for name in sorted(names - ({"env", "env_arg"} if task is not None else set())):
        values = [each.run.settings.get(name, TASK_OPTIONS[name].default) for each in runs]
        for other, value in zip(runs, values, strict=True):
            if value != values[0]:
                advice = ": say with --view what your own partner sees" if name == "view" else ""
                raise UserError(
                    f"{runs[0].name} has {as_typed(name, values[0])}, and {other.name} has "
                    f"{as_typed(name, value)}, but a matrix needs one task{advice}"
                )


def _seat(runs: list[RunPartner]) -> str:
    """The seat that the learner takes in every row: the runs' training seat, or "" for any seat."""
    seats = sorted({each.run.settings.get("seat", "") for each in runs} - {""})
    if len(seats) > 1:
        raise UserError(f"these runs trained in seats {' and '.join(seats)}: choose one --seat")
    return "".join(seats)


def _play_pairs(sources: Any, watch: Watch, **options: Any) -> list[Result]:
    """Evaluate every policy with every partner, and return one row for each pair."""
    scripts = {name: script for kind in KINDS for name, script in kind.scripts.items()}
    if not (everyone := find_partners(sources, scripts)):
        raise UserError("name the runs, sweeps, shipped models or scripts that are to play")
    runs, plan = [each for each in everyone if isinstance(each, RunPartner)], None
    has_own = any(isinstance(each, OwnPartner) for each in everyone)
    _refuse_different_tasks(runs, has_own, options.get("task"), options.get("view"))
    if options.get("seat") is None:
        options["seat"] = _seat(runs)
    if runs:  # The first run sets the task.
        options = {name: runs[0].run.settings.get(name) for name in ("env", "agents")} | options
        plan = Plan.of(runs[0].run, options.get("task"))
        if options["env"] not in (None, plan.kind.env):
            raise UserError(f"{runs[0].name} was trained on {plan.kind.env}, not {options['env']}")
    # Two tasks may have scripts of the same name, so `evaluate` looks each script up on its task.
    partners = [each.name if each.script else each for each in everyone]
    found = {}
    for each, source in zip(everyone, partners, strict=True):
        if isinstance(each, RunPartner):
            found[each.name] = evaluate(each.name, partners=partners, **options)
        else:
            # The first run's plan ensures that the user's partner has the same view in every row.
            own_plan = plan if has_own else None
            found[each.name] = evaluate(source, partners=partners, plan=own_plan, **options)
        watch(len(found), len(everyone), "rows")

    names, results = list(found), list(found.values())
    measure = "team_return" if "team_return" in results[0] else "success_rate"
    measure = measure if is_one_team(results) else "own_return"
    rows, labels = [], dict(zip(names, _labels(names), strict=True))
    for ours, theirs in product(names, repeat=2):
        scores, swapped = found[ours]["partners"][theirs], found[theirs]["partners"][ours]
        trained_together = scores["seen"] or swapped["seen"]
        pair = {"learner": labels[ours], "partner": labels[theirs]}
        pair["pairing"] = SELF if ours == theirs else SEEN if trained_together else UNSEEN
        pair |= {"view": found[ours]["view"]} if "view" in found[ours] else {}
        rows.append(pair | {"measure": measure, "score": scores[measure]})
    return rows


def summary_table(rows: list[Result]) -> str:
    """Tabulate each policy's mean score with itself, training partners and unseen partners."""
    measure, learners = rows[0]["measure"], dict.fromkeys(row["learner"] for row in rows)
    groups = [(name, matching(rows, learner=name)) for name in learners] + [("all", rows)]

    def mean(chosen: list[Result]) -> str:
        return cell([fmean(row["score"] for row in chosen)] if chosen else [], measure)

    lines = ([name, *(mean(matching(own, pairing=p)) for p in PAIRINGS)] for name, own in groups)
    text = table([heading(measure), *(f"with {pairing}" for pairing in PAIRINGS)], lines)
    return text + (f"\n{NOTES['view'].format(**rows[0])}\n" if "view" in rows[0] else "")


def crossplay(
    sources: Sequence[Any] | str | Path,
    out: str | Path | None = None,
    episodes: int = 200,
    watch: Watch | None = None,
    pictures: str = "png",
    **options: Any,
) -> Rows:
    """Score each of several policies with each other one as its partner.

    Args:
        sources: Run folders, sweep folders, shipped models, scripts and partners of your own.
        out: A folder for the matrix of scores, as a CSV file, a summary and a picture.
        episodes: The number of episodes for each pair.
        watch: Reports progress. It is called as `watch(done, total, unit)`.
        pictures: The format of the pictures: "png", "pdf" or "svg".
        **options: Arguments of `evaluate`, such as `seed`, `env`, `seat` and `view`.

    Returns:
        A list with one dictionary for each pair, with the keys `learner`, `partner`, `pairing`,
        `measure` and `score`. A notebook shows the list as the matrix.
    """
    stem = Path(out or "", "crossplay")
    files = [stem.with_suffix(suffix) for suffix in (".csv", ".md", *FORMATS)]
    drawn = suffixes(pictures, stem)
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
        write_text(files[1], summary_table(rows))
    labels, measure = list(dict.fromkeys(row["learner"] for row in rows)), rows[0]["measure"]
    scores = [row["score"] for row in rows]
    shown = [number(score, scores, measure) for score in scores]
    texts = [text + "*" * (row["pairing"] == SEEN) for text, row in zip(shown, rows, strict=True)]
    key = "\n* one has trained with the other" * any(row["pairing"] == SEEN for row in rows)
    figure = plot_matrix(labels, list(map(float, shown)), texts, heading(measure) + key)
    for suffix in drawn if out else ():
        save(figure, stem.with_suffix(suffix))
    png = picture(figure, None).base64()
    return Rows(rows, f"{summary_table(rows)}\n![The matrix](data:image/png;base64,{png})")

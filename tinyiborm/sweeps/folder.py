"""What a sweep's folder already holds, and whether new runs may join it. It loads no code."""

import json
import math
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tinyiborm.common import UserError
from tinyiborm.common.files import write_json
from tinyiborm.envs.outside.adapter import Adapter
from tinyiborm.envs.outside.gate import Gate
from tinyiborm.experiments.plans import TASK_OPTIONS, Plan
from tinyiborm.experiments.runs import CONFIG, Run
from tinyiborm.sweeps.grid import Job, as_words, own_copy

RESULT, TASK = "result.json", "task.json"

Result = dict[str, Any]


def runs_in(folder: Path) -> list[Run]:
    return [Run.open(path.parent) for path in sorted(folder.glob(f"*/{CONFIG}"))]


def _read(path: Path) -> dict[str, Any]:
    with suppress(FileNotFoundError, NotADirectoryError, ValueError, TypeError):
        return dict(json.loads(path.read_bytes()))
    return {}


def saved_result(folder: Path) -> Result | None:
    """None if the run has yet to be scored. A damaged result can be made again, too."""
    result = _read(folder / RESULT)
    return result if isinstance(result.get("status"), str) else None


def has_format_1(folder: Path) -> bool:
    return _read(folder / CONFIG).get("format") == 1


def _matched(jobs: list[Job], out: Path) -> list[tuple[Run, Job | None]]:
    """Each run in the folder, with a job of the arm that its name belongs to."""
    runs, arms = runs_in(out), {job.arm: job for job in jobs}.values()
    seeds = {run.settings.get("seed") for run in runs}
    known = {(job.name_at(s), s): job for job in arms for s in seeds if isinstance(s, int)}
    return [(run, known.get((run.folder.name, run.settings.get("seed", -1)))) for run in runs]


def joining(jobs: list[Job], out: Path) -> list[Job]:
    """The jobs, with the settings that their arms were started with. Refuses any other change.

    Some defaults have moved since format 1. An arm of that time keeps the old ones, for all seeds.
    """
    if (out / CONFIG).exists():
        raise UserError(f"{out} is a run, not a sweep: choose another --out")
    matched = [(run, job) for run, job in _matched(jobs, out) if job]
    arms, tasks = {}, {}
    for run, job in matched:
        asked = job.settings | {"seed": run.settings["seed"]}
        same_env = run.settings.get("env", "navigation") == job.plan.kind.env  # or it's any code
        if same_env and asked.items() <= run.settings.items() and has_format_1(run.folder):
            arms[job.arm] = Plan.exact(job.algo, None, run.settings)
            tasks[repr(job.plan.kind)] = arms[job.arm].kind

    def as_started(job: Job) -> Plan:
        kind = tasks.get(repr(job.plan.kind), job.plan.kind)
        return arms.get(job.arm, replace(job.plan, kind=kind))

    for run, job in matched:
        planned = as_started(job).settings | {"seed": run.settings["seed"]}
        planned |= {"algo": job.algo, "task": job.plan.own_task}
        for name, value in ({"algo": run.algo, "task": run.own_task} | run.settings).items():
            if value != planned.get(name):
                raise UserError(
                    f"{run.folder} is a run with other settings ({name}): choose another --out"
                )
    return [job.at_seed(job.config.seed, as_started(job)) for job in jobs] if arms else jobs


def with_other_seeds(jobs: list[Job], out: Path) -> list[Job]:
    """The jobs, and their arms' finished runs. A run of any other arm is refused."""
    everything = {job.name: job for job in jobs}
    for run, job in _matched(jobs, out):
        if not job:
            raise UserError(f"{run.folder} is a run with other settings: choose another --out")
        if saved_result(run.folder):
            everything.setdefault(run.folder.name, job.at_seed(run.settings["seed"]))
    return list(everything.values())


def _traits(gate: Gate) -> dict[str, Any]:
    """A task's class, sizes and plain attributes, and what some seeded random play meets."""
    rng = np.random.default_rng(0)
    seen, returns = gate.play_at_random(rng, 400)
    made = gate.inner.pool[0].env.unwrapped if isinstance(gate.inner, Adapter) else gate.inner
    observed = np.concatenate([own for own, _ in seen])
    attributes = getattr(made, "__dict__", {}).items()
    return {
        "class": type(made).__qualname__,
        "sizes": gate.sizes(),
        **{f"`{name}`": v for name, v in attributes if isinstance(v, int | float | str)},
        "observations": float(np.sum(observed * rng.random(observed.shape))),
        "rewards": float(np.sum(returns * rng.random(returns.shape))),
    }


def claim_for_task(plan: Plan, out: Path) -> None:
    """No setting describes a task object, so the folder keeps traits by which to know it again."""
    kind = own_copy(plan.kind)
    gate = kind.make(plan.method_type.needs)
    first, second = _traits(gate), _traits(gate)
    kind.close(gate)
    steady = {name: value for name, value in first.items() if value == second.get(name)}
    saved = _read(out / TASK) if runs_in(out) else {}
    for name in (name for name in steady if name in saved):
        now, then = steady[name], saved[name]
        numbers = isinstance(now, float) and isinstance(then, float)
        if not (math.isclose(now, then, rel_tol=1e-5) if numbers else now == then):
            raise UserError(
                f"{out} holds runs of a task that differs in its {name}: choose another --out"
            )
    write_json(out / TASK, saved or steady)


def arms_in(folder: Path) -> dict[str, dict[str, list[Run]]]:
    """{task: {arm: its runs}}, each under the fewest words that set it apart."""
    runs = runs_in(folder)
    names = list(dict.fromkeys(name for run in runs for name in run.settings if name != "seed"))
    in_folder_names = "".join(run.folder.name for run in runs)
    names.sort(key=lambda name: (name not in TASK_OPTIONS, f"_{name}=" not in in_folder_names))
    tasks, arms = [""] * len(runs), [run.algo for run in runs]
    for name in names:
        words = [as_words(name, r.settings[name]) if name in r.settings else "" for r in runs]
        of_task = name in TASK_OPTIONS
        known = tasks if of_task else list(zip(tasks, arms, strict=True))
        found = {(key, word) for key, word in zip(known, words, strict=True) if word or not of_task}
        if len(found) > len({key for key, _ in found}):  # it tells apart some that weren't yet
            labels = tasks if of_task else arms
            labels[:] = [f"{a} {b}".strip() for a, b in zip(labels, words, strict=True)]
    grouped: dict[str, dict[str, list[Run]]] = defaultdict(lambda: defaultdict(list))
    for task, arm, run in zip(tasks, arms, runs, strict=True):
        grouped[task][arm].append(run)
    return grouped

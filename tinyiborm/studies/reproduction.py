"""`reproduce`: runs a study's sweeps, each in a folder of its own, and writes its report."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tinyiborm.common.files import write_csv, write_text
from tinyiborm.common.settings import checked
from tinyiborm.studies.bottleneck import BOTTLENECK
from tinyiborm.studies.foraging import FORAGING
from tinyiborm.studies.learning_speed import FIG4, FIG5
from tinyiborm.studies.sets import SETS
from tinyiborm.studies.study import Results
from tinyiborm.studies.table1 import TABLE1
from tinyiborm.studies.verdicts import VERDICTS
from tinyiborm.sweeps.folder import saved_result
from tinyiborm.sweeps.grid import Job
from tinyiborm.sweeps.jobs import Result, run_jobs
from tinyiborm.sweeps.summaries import hindsight_note

STUDIES = {
    "table1": TABLE1,
    "fig4": FIG4,
    "fig5": FIG5,
    "verdicts": VERDICTS,
    "bottleneck": BOTTLENECK,
    "sets": SETS,
    "foraging": FORAGING,
}
QUICK_NOTE = "The quick form: these runs are too few and too short to judge a method by.\n\n"

# Seconds for 10,000 episodes on one core of the machine in docs/results.md.
SECONDS = {"iborm": 23, "smadron": 15, "smadqn": 11, "dqn": 11, "a2c": 10, "iborm-set": 14}
SMALL = 8  # the same, for the bottleneck study's small networks


def _folder(out: str | Path, quick: bool) -> Path:
    return Path(out, "quick") if quick else Path(out)


def expected_seconds(study: str, out: str | Path, quick: bool = False) -> float:
    """On one core, for the runs that are still to do."""

    def seconds(job: Job) -> float:
        if steps := vars(job.config).get("steps"):  # foraging
            return 2 + (40 if job.settings.get("view") == "raw" else 14) * steps / 1e6
        one_at_a_time = 9 * (job.settings.get("preset") == "paper")  # acting costs that much more
        usual = SMALL if "hidden1" in job.settings else SECONDS.get(job.algo, SMALL)
        return 2 + (usual + one_at_a_time) * (vars(job.config)["episodes"] or 10_000) / 10_000

    chosen, folder, total = STUDIES[study], _folder(out, quick), 0.0
    results: Results = defaultdict(list)
    for name in chosen.sweeps(quick, results):
        for job in chosen.sweeps(quick, results)[name]:  # a sweep may depend on those before it
            if saved := saved_result(folder / name / job.name):
                results[name].append({"algo": job.algo, **job.settings, **saved})
            else:
                total += seconds(job)
    return total


def reproduce(
    study: str,
    out: str | Path,
    quick: bool = False,
    watch: Callable[[int, int], None] = lambda done, total: None,
    jobs: int | None = None,
    **running: Any,
) -> tuple[list[Result], Path]:
    """Returns every run's result, and the path of the report. The rest is as for `sweep`."""
    chosen, folder = STUDIES[checked("study", study, str, *STUDIES)], _folder(out, quick)
    running.setdefault("processes", jobs)
    results: Results = {}
    plan = chosen.sweeps(quick, results)
    total = sum(map(len, plan.values()))

    def overall(done: int, _: int) -> None:
        watch(done + sum(map(len, results.values())), total)

    for name in plan:
        batch = chosen.sweeps(quick, results)[name]  # a sweep may depend on those before it
        results[name] = run_jobs(batch, folder / name, work=chosen.work, watch=overall, **running)
    report = folder / f"{study}.md"
    text = chosen.report(results, folder)  # which may add scores to the results
    rows = [{"sweep": name} | result for name in results for result in results[name]]
    write_text(report, f"{QUICK_NOTE * quick}{text}\n{hindsight_note(rows)}")
    write_csv(folder / f"{study}.csv", rows)
    return rows, report

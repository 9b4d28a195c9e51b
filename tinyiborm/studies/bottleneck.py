"""When does the bottleneck help? Strangers make watching necessary; distractors make it risky."""

from pathlib import Path
from typing import Any

import numpy as np

from tinyiborm.common.files import write_csv
from tinyiborm.experiments.grid import Job
from tinyiborm.experiments.jobs import Result, train_and_score
from tinyiborm.experiments.probes import probe
from tinyiborm.experiments.runs import load
from tinyiborm.experiments.summaries import by_seed, cell, groups, paired, shown, table
from tinyiborm.studies.study import METHODS, Results, Study, runs

TASK: dict[str, Any] = {"agents": 4, "episodes": 5000}
DISTRACTORS, STRONG_LAMBDA2 = 8, [1.0, 100.0]
PLANE, PLANE_AT = "plane.csv", (0.03, 0.1, 0.3)  # shares of the run, besides its start and end
AXES = ("observation_information", "action_information")
MEASURES = {
    "success_rate": "success, %",
    "steps_over_optimal": "steps over optimal",
    "code_deviation": "z's deviation",
    "action_accuracy": "probe: action, %",
    "cue_r2": "probe: cues, R²",
    "noise_r2": "probe: noise, R²",
}
CONDITIONS: dict[str, dict[str, Any]] = {
    "strangers": {"strangers": True},
    "distractors": {"strangers": True, "distractors": DISTRACTORS},
}


def sweeps(quick: bool, _: Results) -> dict[str, list[Job]]:
    return {
        name: runs(quick, 3, algo=["dqn", *METHODS], **TASK, **options)
        + runs(quick, 3, algo="iborm", lambda2=STRONG_LAMBDA2, **TASK, **options)
        for name, options in CONDITIONS.items()
    }


def _read_plane(folder: Path) -> list[dict[str, float]]:
    if not (folder / PLANE).exists():
        return []
    rows = np.loadtxt(folder / PLANE, delimiter=",", skiprows=1, ndmin=2)
    return [dict(zip(("episodes", *AXES), row, strict=True)) for row in rows]


def work(job: Job, folder: Path) -> Result:
    """Train and score, and probe z on the way. The points are saved as they come, for a resume."""
    plane = {point["episodes"]: point for point in _read_plane(folder)}

    def measure(method: Any) -> dict[str, float]:
        found = probe(method)
        plane[method.done] = {"episodes": method.done} | {name: found[name] for name in AXES}
        write_csv(folder / PLANE, [plane[episodes] for episodes in sorted(plane)])
        return found

    def watch(method: Any, _: object) -> None:
        before = method.done - method.config.side_by_side
        if any(before < share * method.total <= method.done for share in PLANE_AT):
            measure(method)

    encodes = job.algo in ("smadron", "iborm")
    result = train_and_score(job, folder, watch if encodes else None)
    if encodes:
        measure(job.plan.build())
    return result | (measure(load(folder)) if job.algo != "dqn" else {})


def report(results: Results, out: Path) -> str:
    from tinyiborm.plots.comparisons import plot_information_plane

    tables = []
    paths: dict[str, dict[str, Any]] = {}
    for condition, everything in results.items():
        for result in everything:  # so that the label sets the stronger bottlenecks apart
            if result["algo"] == "iborm":
                result.setdefault("lambda2", 0.001)
        by_label = groups(everything)
        base = by_seed(by_label["smadron"], "success_rate")
        rows = [
            [
                label,
                *(cell(chosen, measure) for measure in MEASURES),
                shown(paired(by_seed(chosen, "success_rate"), base), "success_rate")
                * (label != "smadron"),
            ]
            for label, chosen in by_label.items()
        ]
        tables.append(table([condition, *MEASURES.values(), "success − smadron's"], rows))
        paths[condition] = {}
        for label, chosen in by_label.items():
            planes = [
                _read_plane(out / condition / r["run"]) for r in chosen if r["status"] == "ok"
            ]
            if planes and len(planes[0]) > 1:
                paths[condition][label] = np.array(
                    [[[p[a] for a in AXES] for p in plane] for plane in planes]
                )
    plot_information_plane(paths, out / "information-plane.png")
    return "\n".join(tables)


BOTTLENECK = Study(sweeps, report, work)

"""A study is a function that trains some arms in a `Lab`, and returns its report in parts."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Any

from tinyiborm.lab.plots.canvas import save
from tinyiborm.lab.plots.comparisons import Band, plot_bands
from tinyiborm.lab.plots.curves import TITLES, has_logged, over_seeds
from tinyiborm.lab.runs import Run
from tinyiborm.lab.sweeps.grid import grid
from tinyiborm.lab.sweeps.jobs import Work, run_jobs, train_and_score
from tinyiborm.lab.sweeps.tables import Arms, Result, table

QUICK_SEEDS, QUICK_LENGTH = 2, {"episodes": 400, "steps": 20_000}

Settings = Mapping[str, Mapping[str, Any]]  # a label -> its settings, each a value or a list


@dataclass
class Lab:
    out: Path
    quick: bool
    running: dict[str, Any]  # where the runs go, as for `run_jobs`
    rows: list[Result] = field(default_factory=list)  # every run so far
    choices: list[list[str]] = field(default_factory=list)  # what tuning has chosen so far

    def train(
        self,
        sweep: str,
        arms: Settings,
        seeds: Iterable[int],
        work: Work = train_and_score,
        **shared: Any,
    ) -> Arms:
        """Trains the arms in the folder `sweep`. The quick form has two seeds, and short runs."""
        seeds, jobs = list(seeds)[: QUICK_SEEDS if self.quick else None], {}
        for label, own in arms.items():
            settings = {**shared, **own}
            if self.quick:
                planned = grid(**settings)[0].plan.settings
                unit = "steps" if planned.get("steps") else "episodes"
                settings[unit] = min(QUICK_LENGTH[unit], planned[unit])
            jobs[label] = grid(**settings, seed=seeds)
        everything = [job for arm in jobs.values() for job in arm]
        results = run_jobs(everything, self.out / sweep, work=work, **self.running)
        rows = {result["run"]: {"sweep": sweep} | result for result in results}
        self.rows += [row for row in rows.values() if row not in self.rows]
        in_order = (rows[result["run"]] for result in results)
        return {label: [next(in_order) for _ in arm] for label, arm in jobs.items()}

    def tune(
        self, trials: Settings, seeds: Iterable[int], test_seed: int, **shared: Any
    ) -> Settings:
        """For each arm, the trial of highest mean return, on seeds and tests of their own."""
        work, best = partial(train_and_score, seed=test_seed), {}
        for label, runs in self.train("tuning", trials, seeds, work, **shared).items():
            varied = [name for name, value in trials[label].items() if isinstance(value, list)]
            returns = defaultdict(list)
            for run in runs:  # A trial with a failed run is never chosen over one without.
                returns[tuple(run[n] for n in varied)].append(run.get("mean_return", -math.inf))
            means = {values: fmean(found) for values, found in returns.items()}
            chosen = dict(zip(varied, max(means, key=means.__getitem__), strict=True))
            best[label] = {**trials[label], **chosen}
            words = ", ".join(f"{name} {value}" for name, value in chosen.items())
            self.choices.append([label, words, ", ".join(f"{m:.3g}" for m in means.values())])
        return best

    def tuning_table(self) -> str:
        return table(["tuning", "chosen", "return per agent in each trial"], self.choices)

    def folder(self, run: Result) -> Path:
        return self.out / run["sweep"] / run["run"]

    def draw(self, name: str, panels: Mapping[str, Arms], *columns: str) -> None:
        """A picture with a row of panels for each of these columns of metrics.csv."""
        curves: dict[tuple[str, str], dict[str, Band]] = defaultdict(dict)
        for column, (title, arms) in product(columns, panels.items()):
            for label, runs in arms.items():
                folders = filter(has_logged, map(self.folder, runs))
                if band := over_seeds([Run.open(folder).metrics() for folder in folders], column):
                    curves[f"{title}\n{TITLES[column]}", "episodes"][label] = band
        save(plot_bands(curves, len(panels)), self.out / name)

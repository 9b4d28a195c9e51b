"""What a sweep reports: a row for each run, each arm's scores, and their differences."""

from collections import defaultdict
from itertools import combinations
from statistics import stdev
from typing import Any

from tinyiborm.common.intervals import mean_interval
from tinyiborm.sweeps.grid import Job, Label, label_arms
from tinyiborm.sweeps.tables import KEY, Arms, Result, by_measure, by_seed, compared, table

SCORES = ("team_return", "own_return", "success_rate", "win_rate", "steps_over_optimal")
AGENT = "return of "  # begins the name of one agent's score
CONDITIONS = ("trained_for", "paid", "hindsight", "scored_with")
COMPETING = (
    "These agents compete, so an agent's return depends on its opponents, and ranks no method.\n"
    "To compare methods against the same opponents, use `crossplay` or `--test-partners`.\n"
)


def flat_scores(scores: dict[str, Any]) -> Result:
    """What `evaluate` found, as columns. Where agents compete, their sum is no score."""
    flat = {name: value for name, value in scores.items() if not isinstance(value, list | dict)}
    flat["test_episodes"] = flat.pop("episodes")
    each = scores.get("agent_returns", {})
    if partners := scores.get("partners"):
        seen = [name for name in partners if partners[name]["seen"]]
        groups = {"training partners": seen, "unseen": [p for p in partners if p not in seen]}
        flat["scored_with"] = "; ".join(f"{k}: {', '.join(v)}" for k, v in groups.items() if v)
    elif scores.get("competitive") or len(set(each.values())) > 1:
        flat |= {AGENT + name: value for name, value in each.items()}
    if scores.get("competitive"):
        del flat["team_return"], flat["mean_return"]
    else:
        flat.pop("own_return", None)
    return flat


def _row(job: Job, result: Result) -> Result:
    settings = job.plan.settings
    about = {"run": job.name, "algo": job.algo, **job.settings, "env": job.plan.kind.env}
    about |= {"hindsight": settings["hindsight"]} if "hindsight" in settings else {}
    if hasattr(job.config, "team_reward") and result.get("learners") != 1:
        about["paid"] = "the team's reward" if job.config.team_reward else "its own reward"
    for unit in ("games", "episodes", "steps"):
        about |= {"trained_for": f"{settings[unit]} {unit}"} if settings.get(unit) else {}
    return about | {name: value for name, value in result.items() if name not in about}


def result_rows(jobs: list[Job], results: dict[str, Result]) -> list[Result]:
    """Some tasks mention success only when it comes: a run that never heard of it scored 0."""
    rows = [(repr(job.plan.kind), _row(job, results[job.name])) for job in jobs]
    winnable = {task for task, row in rows if "success_rate" in row}
    for task, row in rows:
        if task in winnable and "team_return" in row:
            row.setdefault("success_rate", 0.0)
    return [row for _, row in rows]


def _comparable(ours: Label, theirs: Label) -> bool:
    """Two methods on one task, which agree on every swept setting that they both have."""
    agree = all(theirs.method.get(name, words) == words for name, words in ours.method.items())
    return ours.algo != theirs.algo and ours.task == theirs.task and agree


class Summary:
    def __init__(self, jobs: list[Job], results: list[Result]) -> None:
        self.results = results
        self.arms: Arms = defaultdict(list)
        labels = {}
        settings = [job.settings | job.plan.kind.values() for job in jobs]
        found = label_arms([job.algo for job in jobs], settings)
        for label, result in zip(found, results, strict=True):
            words = [label.algo, *label.task.values(), *label.method.values()]
            labels[name := " ".join(filter(None, words))] = label
            self.arms[name].append(result)

        keys = dict.fromkeys(key for result in results for key in result)
        self.scores = [key for key in SCORES if key in keys]
        self.scores += [key for key in keys if key.startswith(AGENT)]
        self.conditions = [key for key in CONDITIONS if key in keys]
        self.unranked = [
            name
            for name, runs in self.arms.items()
            if any(run.get("competitive") and "own_return" not in run for run in runs)
        ]
        ranked = combinations((name for name in labels if name not in self.unranked), 2)
        self.pairs = [(a, b) for a, b in ranked if _comparable(labels[a], labels[b])]

    def statistics(self) -> list[Result]:
        """The rows of arms.csv. One seed has neither a deviation nor an interval."""
        rows = []
        for arm, runs in self.arms.items():
            for score in self.scores:
                if values := [*by_seed(runs, score).values()]:
                    mean, half = mean_interval(values)
                    row = {"arm": arm, "score": score, "seeds": len(values), "mean": mean}
                    if len(values) > 1:
                        row |= {"deviation": stdev(values), "low": mean - half, "high": mean + half}
                    rows.append(row)
        return rows

    def markdown(self) -> str:
        parts = [KEY, compared("arm", by_measure(self.arms, *self.scores), self.pairs)]
        if self.unranked:
            parts.append(COMPETING)
        rows = (
            [arm, *(next((r[key] for r in runs if key in r), "–") for key in self.conditions)]
            for arm, runs in self.arms.items()
        )
        parts.append(table(["arm", *(key.replace("_", " ") for key in self.conditions)], rows))
        if failed := [[r["run"], r["status"]] for r in self.results if r["status"] != "ok"]:
            parts.append(table(["run", "what went wrong"], failed))
        return "\n".join(parts)

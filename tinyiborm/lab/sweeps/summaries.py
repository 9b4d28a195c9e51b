"""What a sweep reports: a row for each run, each arm's scores, and their differences."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations
from statistics import fmean, stdev
from typing import Any, NamedTuple

from tinyiborm.common.intervals import mean_interval
from tinyiborm.lab.runs import Run
from tinyiborm.lab.sweeps.folder import Version, swept_names, task_of
from tinyiborm.lab.sweeps.grid import Job, Label, label_arms
from tinyiborm.lab.sweeps.tables import KEY, Arms, Result, by_measure, by_seed, compared, table

SCORES = (
    "team_return",
    "own_return",
    "acquaintances_return",
    "success_rate",
    "win_rate",
    "steps_over_optimal",
)
AGENT = "return of "  # the prefix of the column that holds one agent's return
GROUPS = (" with training partners", " with unseen partners")  # suffixes of the scores' names
CONDITIONS = ("trained_for", "paid", "hindsight", "shown", "scored_with")
NO_TEAM = (
    "The agents' rewards differ, so their returns aren't added up, and no methods are ranked.\n"
    "If they are one team, sweep with `--interests shared`. To compare methods against the same\n"
    "opponents, use `crossplay` or `--test-partners`.\n"
)
SEVERAL_RELEASES = (
    "Different releases of tinyiborm started these runs, and a method may have changed between\n"
    "releases. To compare runs of this release alone, choose another `--out`.\n"
)


class Record(NamedTuple):
    """What a report needs to know about a run. Making a record imports none of the user's code."""

    name: str
    algo: str
    settings: dict[str, Any]
    swept: list[str]  # the names of the settings that were given to the sweep
    result: Result

    @classmethod
    def of_job(cls, job: Job, result: Result) -> "Record":
        return cls(job.name, job.algo, job.plan.settings, list(job.settings), result)

    @classmethod
    def of_run(cls, run: Run, result: Result) -> "Record":
        return cls(run.folder.name, run.algo, run.settings, [*swept_names(run), "seed"], result)


def _agent_scores(scores: dict[str, Any]) -> Result:
    """Each agent's return, if they differ. With partners, the learner's return in each seat."""
    each = scores.get("agent_returns", {})
    if "partners" in scores:
        differ = len(each) > 1 and not scores.get("one_team", True)
        return {f"{AGENT}the learner as {name}": value for name, value in each.items() if differ}
    differ = not scores.get("one_team", True) or len(set(each.values())) > 1
    return {AGENT + name: value for name, value in each.items() if differ}


def flat_scores(scores: dict[str, Any]) -> Result:
    """The scores from `evaluate`, flattened into the columns of results.csv."""
    flat = {name: value for name, value in scores.items() if not isinstance(value, list | dict)}
    flat["test_episodes"] = flat.pop("episodes")
    flat |= _agent_scores(scores)
    if not (partners := scores.get("partners")):
        return flat
    seen = [name for name in partners if partners[name]["seen"]]
    unseen = [name for name in partners if name not in seen]
    changed = [name for name in seen if partners[name]["changed"]]
    lists = {"training partners": seen, "changed since training": changed, "unseen": unseen}
    flat["scored_with"] = "; ".join(f"{k}: {', '.join(v)}" for k, v in lists.items() if v)
    measures = ["team_return" if "team_return" in scores else "success_rate"]
    measures += ["own_return"] * ("one_team" in scores)
    for name, found in partners.items():
        flat |= {f"{measure} with {name}": found[measure] for measure in measures}
        flat[f"met {name}"] = found["seen"]
    for group, names in zip(GROUPS, (seen, unseen), strict=True):
        for score in (score for score in SCORES if names and score in scores):
            # Some tasks report success only when it happens, so a missing success rate is 0.
            values = [({"success_rate": 0.0} | partners[name])[score] for name in names]
            if known := [value for value in values if value is not None]:
                flat[score + group] = fmean(known)
    return flat


def _row(record: Record, columns: list[str]) -> Result:
    settings, result = record.settings, dict(record.result)
    about = {"run": record.name, "algo": record.algo}
    about |= {name: settings[name] for name in (*columns, "env", "hindsight") if name in settings}
    if "team_reward" in result and result.get("learners") != 1:
        about["paid"] = "the team's reward" if result["team_reward"] else "its own reward"
    for unit in ("games", "episodes", "steps"):
        about |= {"trained_for": f"{settings[unit]} {unit}"} if settings.get(unit) else {}
    return about | {name: value for name, value in result.items() if name not in about}


def result_rows(records: list[Record]) -> list[Result]:
    """The rows of results.csv.

    Some tasks report success only when it happens. If any run on a task has a success rate, the
    runs that have none get a rate of 0.
    """
    columns = list(dict.fromkeys(name for record in records for name in record.swept))
    rows = [(repr(task_of(record.settings)), _row(record, columns)) for record in records]
    winnable = {task for task, row in rows if "success_rate" in row}
    for task, row in rows:
        if task in winnable and "team_return" in row:
            row.setdefault("success_rate", 0.0)
    return [row for _, row in rows]


def is_one_team(results: Sequence[Result]) -> bool:
    """Whether a task's agents always got equal rewards, or the user has declared them a team."""
    chosen = any(result.get("one_team") and result.get("team_reward") for result in results)
    return chosen or all(result.get("one_team", True) for result in results)


def _comparable(ours: Label, theirs: Label) -> bool:
    """Whether two arms share a task, and differ in one thing only: the method, or one setting."""
    others = [
        name for name, words in ours.method.items() if theirs.method.get(name, words) != words
    ]
    return ours.task == theirs.task and len(others) + (ours.algo != theirs.algo) <= 1


def _shown(result: Result, hidden: str, apart: bool) -> Result:
    """The entries of a result that the report shows, without those that begin with `hidden`.

    If `apart` is true, the scores with training partners and with unseen partners replace the mean
    over all partners.
    """
    names = [name for name in result if not name.startswith(hidden)]
    if not apart:
        return {name: result[name] for name in names if not name.endswith(GROUPS)}
    averaged = (name for name in names if name in SCORES or name.startswith(AGENT))
    dropped = set(averaged if "scored_with" in result else ())
    return {name: result[name] for name in names if name not in dropped}


class Summary:
    def __init__(
        self, records: list[Record], versions: Mapping[str, Version] | None = None
    ) -> None:
        self.results, self.versions = result_rows(records), versions or {}
        # The settings that were given make the best labels, so they are tried first.
        settings = [{name: r.settings[name] for name in r.swept} | r.settings for r in records]
        found = label_arms([record.algo for record in records], settings)
        by_task = defaultdict(list)
        for label, result in zip(found, self.results, strict=True):
            by_task[repr(label.task)].append(result)
        is_team = {task: is_one_team(results) for task, results in by_task.items()}

        self.arms: Arms = defaultdict(list)
        apart = all(any(name.endswith(end) for r in self.results for name in r) for end in GROUPS)
        tests = defaultdict(set)  # Only arms that had the same test can be compared.
        ranked, self.has_unranked = {}, False
        for label, record, result in zip(found, records, self.results, strict=True):
            name = " ".join(
                filter(None, [label.algo, *label.task.values(), *label.method.values()])
            )
            hidden = "own_return" if is_team[repr(label.task)] else "team_return"
            self.arms[name].append(_shown(result, hidden, apart))
            if not result.get("status", "").startswith("failed"):
                tests[name].add((result.get("scored_with"), record.settings.get("seat") or ""))
            if hidden == "own_return" or "own_return" in result:
                ranked[name] = label
            else:
                self.has_unranked = True

        keys = dict.fromkeys(key for runs in self.arms.values() for run in runs for key in run)
        self.scores = [key + end for key in SCORES for end in ("", *GROUPS) if key + end in keys]
        self.scores += [key for key in keys if key.startswith(AGENT)]
        self.conditions = [key for key in CONDITIONS if key in keys]
        self.pairs = [
            (a, b)
            for a, b in combinations(ranked, 2)
            if _comparable(ranked[a], ranked[b]) and tests[a] == tests[b]
        ]

    def statistics(self) -> list[Result]:
        """The rows of arms.csv. An arm with one seed has no standard deviation and no interval."""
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

    def changes(self) -> list[list[str]]:
        """A row for each arm whose runs were kept by --accept-changes."""
        rows = []
        for arm, runs in self.arms.items():
            found = [self.versions.get(run["run"], Version()) for run in runs]
            if changed := sorted({name for version in found for name in version.accepted}):
                records = [version.made_from for version in found]
                if all(record and record == records[0] for record in records):
                    state = "all from before the change"
                else:
                    state = "mixes versions" if all(records) else "may mix versions"
                rows.append([arm, ", ".join(changed), state])
        return rows

    def markdown(self) -> str:
        parts = [KEY, compared("arm", by_measure(self.arms, *self.scores), self.pairs)]
        if self.has_unranked:
            parts.append(NO_TEAM)
        rows = (
            [arm, *(next((r[key] for r in runs if key in r), "–") for key in self.conditions)]
            for arm, runs in self.arms.items()
        )
        parts.append(table(["arm", *(key.replace("_", " ") for key in self.conditions)], rows))
        troubles = [[r["run"], r["status"]] for r in self.results if r["status"] != "ok"]
        if troubles:
            parts.append(table(["run", "what went wrong"], troubles))
        if level := [[r["run"]] for r in self.results if r.get("beats_random") is False]:
            parts.append(table(["runs whose score is no higher than random play's"], level))
        if changes := self.changes():
            parts.append(table(["arm", "accepted changes", "its runs"], changes))
        if len({version.format for version in self.versions.values()} - {None}) > 1:
            parts.append(SEVERAL_RELEASES)
        return "\n".join(parts)

"""Marks a folder of submissions with the students' own checker, on inputs that they don't hold."""

import ast
import contextlib
import re
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from apart import Lost, Process
from lessons import EXERCISES
from submissions import Submission, own_name, short, submissions

from tinyiborm.common.files import write_csv
from tinyiborm.engine.process import cores

sys.path.append(str(EXERCISES))

import cases  # noqa: E402
import check  # noqa: E402

STATEMENT_FACTOR = 3  # A statement of the file gets longer than a call, since it may be an import.
AN_ANSWER = re.compile(rf"^def ({'|'.join(cases.CASES)})\(".encode(), re.M)


class AnswersApart:
    """The checker's `Answers`, in another process. If an answer loops or ends that process, a new
    one repeats the steps that had built the file, and the marking goes on."""

    def __init__(self, file: Path, folder: str, seconds: float) -> None:
        self.file, self.folder, self.seconds = file, folder, seconds
        self.steps: list[tuple] = []
        self.process: Process | None = None

    def start(self) -> None:
        self.process = Process("answering.py", self.file, self.folder)
        for method, arguments in self.steps:
            self.process.ask(method, arguments, STATEMENT_FACTOR * self.seconds)

    def close(self) -> None:
        if self.process:
            self.process.stop()
            self.process = None

    def ask(self, method: str, arguments: tuple, seconds: float) -> dict:
        try:
            if not self.process:
                self.start()
            return self.process.ask(method, arguments, seconds)
        except Lost as lost:
            self.close()
            return {"problem": str(lost)}

    def build(self, method: str, *arguments: Any) -> dict:
        report = self.ask(method, arguments, STATEMENT_FACTOR * self.seconds)
        if self.process:
            self.steps.append((method, arguments))
        return report

    def run(self, statement: ast.stmt) -> dict:
        return self.build("run", statement)

    def replace(self, name: str, solution: str | None, culprit: str) -> dict:
        return self.build("replace", name, solution, culprit)

    def attempt(self, name: str, arguments: Sequence, differentiated: Sequence[int]) -> dict:
        return self.ask("attempt", (name, arguments, differentiated), self.seconds)


def judge_apart(file: Path, fresh_cases: dict, seconds: float) -> tuple[dict, str | None]:
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        contextlib.closing(AnswersApart(file, folder, seconds)) as answers,
    ):
        return check.judge(file, answers, fresh_cases)


def holds_answers(file: Path) -> bool:
    """By its name, or else by its content. The handout's train.py only uses the answers."""
    name = own_name(file).lower()
    if not name.endswith(".py") or name.startswith("train"):
        return False
    return "exercises" in name or bool(AN_ANSWER.search(file.read_bytes()))


def marked(
    submission: Submission, exercises: list[str], fresh_cases: dict, seconds: float
) -> dict[str, Any]:
    """A student's row. Its `reasons` have a line for each mark that she lost."""
    row = {"student": submission.student, "submission": submission.name}
    if not submission.file:
        row |= {"mark": submission.problem, "out_of": len(exercises)}
        return row | dict.fromkeys(exercises, "") | {"reasons": submission.reason}
    # All answers are judged, so that a faulty one from another lesson is replaced as usual.
    verdicts, error = judge_apart(submission.file, fresh_cases, seconds)
    marks = {name: int(verdicts.get(name) == check.CORRECT) for name in exercises}
    reasons = [error] if error else []
    reasons += [f"{name}: {verdicts[name]}" for name in exercises if verdicts and not marks[name]]
    row |= {"mark": sum(marks.values()), "out_of": len(exercises)}
    return row | marks | {"reasons": "\n".join(map(short, reasons))}


def mark_folder(folder: Path, out: Path, exercises: list[str], seed: int, seconds: float) -> None:
    if out.suffix.lower() != ".csv":
        sys.exit(f"--out must end in .csv, not {out}")
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
        ThreadPoolExecutor(cores()) as pool,
    ):
        if not (everyone := submissions(folder, out, holds_answers, Path(scratch))):
            sys.exit(f"{folder} holds no submissions")
        print(f"Marking with --seed {seed}. Students' code runs with all your rights.")
        fresh_cases, rows = cases.with_draws(cases.CASES, seed), []
        for row in pool.map(lambda one: marked(one, exercises, fresh_cases, seconds), everyone):
            rows.append(row)
            out_of = f" of {row['out_of']}" if isinstance(row["mark"], int) else ""
            print(f"{row['student']}: {row['mark']}{out_of}", flush=True)
            for reason in row["reasons"].splitlines():
                if not reason.endswith(": not written yet"):
                    print(f"    {reason}")
    write_csv(out, rows)
    print(f"Wrote {out}, with a row for each of {len(rows)} students.")
    if unmarked := [one.student for one in everyone if not one.file]:
        print(f"These have no mark, and their rows say why: {', '.join(unmarked)}")

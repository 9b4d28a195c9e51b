"""Marks a folder of submissions with the students' own checker, on inputs that they don't hold."""

import ast
import contextlib
import pickle
import queue
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from lessons import EXERCISES

from tinyiborm.common.files import write_csv
from tinyiborm.engine.process import cores

sys.path.append(str(EXERCISES))

import cases  # noqa: E402
import check  # noqa: E402

START_SECONDS = 60
STATEMENT_FACTOR = 3  # A statement of the file gets longer than a call, since it may be an import.


class Lost(Exception):
    """The process gave no report."""


class Process:
    """A running answering.py."""

    def __init__(self, file: Path, folder: str) -> None:
        command = [sys.executable, Path(__file__).with_name("answering.py"), file.resolve()]
        pipe = subprocess.PIPE
        self.child = subprocess.Popen(command, stdin=pipe, stdout=pipe, cwd=folder)
        self.reports: queue.Queue = queue.Queue()
        threading.Thread(target=self.listen, daemon=True).start()

    def listen(self) -> None:
        """A thread reads the reports, since Windows can't wait on a pipe with a time limit."""
        with self.child.stdout, contextlib.suppress(EOFError, pickle.UnpicklingError):
            while True:
                self.reports.put(pickle.load(self.child.stdout))
        self.reports.put(None)

    def send(self, request: tuple) -> None:
        with contextlib.suppress(OSError):  # If the process has ended, `receive` says so.
            pickle.dump(request, self.child.stdin)
            self.child.stdin.flush()

    def receive(self, seconds: float) -> dict:
        try:
            report = self.reports.get(timeout=seconds)
        except queue.Empty:
            raise Lost(f"ran for over {seconds:g} seconds") from None
        if report is None:
            raise Lost("ended Python")
        return report

    def stop(self) -> None:
        self.child.kill()
        self.child.wait()
        with contextlib.suppress(OSError):
            self.child.stdin.close()


class AnswersApart:
    """The checker's `Answers`, in another process. If an answer loops or ends that process, a new
    one repeats the steps that had built the file, and the marking goes on."""

    def __init__(self, file: Path, folder: str, seconds: float) -> None:
        self.file, self.folder, self.seconds = file, folder, seconds
        self.steps: list[tuple] = []
        self.process: Process | None = None

    def start(self) -> None:
        self.process = Process(self.file, self.folder)
        try:
            self.process.receive(START_SECONDS)
        except Lost:
            sys.exit("Python can't start the process that runs the answers, so nothing is marked")
        for step in self.steps:
            self.process.send(step)
            self.process.receive(STATEMENT_FACTOR * self.seconds)

    def close(self) -> None:
        if self.process:
            self.process.stop()
            self.process = None

    def ask(self, request: tuple, seconds: float) -> dict:
        try:
            if not self.process:
                self.start()
            self.process.send(request)
            return self.process.receive(seconds)
        except Lost as lost:
            self.close()
            return {"problem": str(lost)}

    def build(self, method: str, *arguments: Any) -> dict:
        report = self.ask((method, arguments), STATEMENT_FACTOR * self.seconds)
        if self.process:
            self.steps.append((method, arguments))
        return report

    def run(self, statement: ast.stmt) -> dict:
        return self.build("run", statement)

    def replace(self, name: str, solution: str | None, culprit: str) -> dict:
        return self.build("replace", name, solution, culprit)

    def attempt(self, name: str, arguments: Sequence, differentiated: Sequence[int]) -> dict:
        return self.ask(("attempt", (name, arguments, differentiated)), self.seconds)


def judge_apart(file: Path, fresh_cases: dict, seconds: float) -> tuple[dict, str | None]:
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        contextlib.closing(AnswersApart(file, folder, seconds)) as answers,
    ):
        return check.judge(file, answers, fresh_cases)


def submissions(folder: Path, out: Path) -> Iterator[Path]:
    """Each .py file in the folder, and each exercises.py below it. It names what it passes over."""
    for entry in sorted(folder.iterdir()):
        if entry.name.startswith((".", "__")) or entry.resolve() == out.resolve():
            continue
        if entry.is_file() and entry.suffix.lower() == ".py":
            yield entry
        elif inside := sorted(entry.rglob("exercises.py")):
            yield from inside
        else:
            print(f"Not marked: {entry.name} is no .py file, and holds no exercises.py")


def mark_folder(folder: Path, out: Path, seed: int, seconds: float) -> None:
    if out.suffix.lower() != ".csv":
        sys.exit(f"--out must end in .csv, not {out}")
    files = list(submissions(folder, out))
    if not files:
        sys.exit(f"{folder} holds no submissions")
    print(f"Marking with --seed {seed}. Students' code runs with all your rights.")
    fresh_cases, rows = cases.with_draws(cases.CASES, seed), []
    with ThreadPoolExecutor(cores()) as pool:
        results = pool.map(lambda file: judge_apart(file, fresh_cases, seconds), files)
        for file, (verdicts, error) in zip(files, results, strict=True):
            # A name that was unpacked from a zip may hold bytes that aren't text.
            name = file.relative_to(folder).as_posix().encode(errors="backslashreplace").decode()
            marks = {task: int(verdicts.get(task) == check.CORRECT) for task in fresh_cases}
            mark = sum(marks.values())
            rows.append({"submission": name, "mark": mark, "out_of": len(marks)} | marks)
            print(f"{name}: {mark} of {len(marks)}", flush=True)
            if error:
                print(f"    {error}")
            for task, found in verdicts.items():
                if found not in (check.CORRECT, "not written yet"):
                    print(f"    {task}: {found}")
    write_csv(out, rows)
    print(f"Wrote {out}")

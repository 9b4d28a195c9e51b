"""Runs a student's code in another process, which can loop or crash and harm nobody's result.

This is no sandbox: that process has all the rights of the one that starts it.
"""

import contextlib
import os
import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

START_SECONDS = 60


class Lost(Exception):
    """The process gave no report."""


class Late(Lost):
    """It gave none in the time that it had."""


class Process:
    """A running script that calls `serve`. It is given a student's file, and works in `folder`."""

    def __init__(self, script: str, file: Path, folder: str | Path) -> None:
        command = [sys.executable, Path(__file__).resolve().with_name(script), file.resolve()]
        pipe = subprocess.PIPE
        self.child = subprocess.Popen(command, stdin=pipe, stdout=pipe, cwd=folder)
        self.reports: queue.Queue = queue.Queue()
        threading.Thread(target=self.listen, daemon=True).start()
        try:
            self.receive(START_SECONDS)
        except Lost:
            self.stop()
            sys.exit("Python can't start the process for students' code, so nothing is written")

    def listen(self) -> None:
        """A thread reads the reports, since Windows can't wait on a pipe with a time limit."""
        with self.child.stdout, contextlib.suppress(EOFError, pickle.UnpicklingError):
            while True:
                self.reports.put(pickle.load(self.child.stdout))
        self.reports.put(None)

    def receive(self, seconds: float) -> dict:
        try:
            report = self.reports.get(timeout=seconds)
        except queue.Empty:
            raise Late(f"ran for over {seconds:g} seconds") from None
        if report is None:
            raise Lost("ended Python")
        return report

    def ask(self, method: str, arguments: tuple, seconds: float) -> dict:
        """Calls a method of the object that the script serves, and returns its report."""
        with contextlib.suppress(OSError):  # If the process has ended, `receive` says so.
            pickle.dump((method, arguments), self.child.stdin)
            self.child.stdin.flush()
        return self.receive(seconds)

    def stop(self) -> None:
        self.child.kill()
        self.child.wait()
        with contextlib.suppress(OSError):
            self.child.stdin.close()


def serve(make: Callable[[str], Any]) -> None:
    """The other end of a `Process`. It answers requests with the methods of `make(file)`."""
    requests, reports = open(os.dup(0), "rb"), open(os.dup(1), "wb")  # noqa: SIM115
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in 0, 1, 2:  # A student's own `print` or `input` must not reach those pipes.
        os.dup2(nowhere, stream)
    sys.stdout.reconfigure(encoding="utf-8")
    served, report = make(sys.argv[1]), {}  # The first report only says that the process is ready.
    while True:
        pickle.dump(report, reports)
        reports.flush()
        method, arguments = pickle.load(requests)
        report = getattr(served, method)(*arguments)

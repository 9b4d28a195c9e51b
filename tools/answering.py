"""The process in which marking.py runs one student's answers. It is sent no expected results."""

import os
import pickle
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "examples" / "exercises"))

from attempts import BARRED, Answers  # noqa: E402


def serve(file: str) -> None:
    """Calls the methods of `Answers` that come on standard input, and sends their reports back."""
    requests, reports = open(os.dup(0), "rb"), open(os.dup(1), "wb")  # noqa: SIM115
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in 0, 1, 2:  # An answer's own `print` or `input` must not reach those pipes.
        os.dup2(nowhere, stream)
    sys.stdout.reconfigure(encoding="utf-8")
    sys.modules.update(dict.fromkeys(BARRED))  # This also stops `importlib`.
    answers, report = Answers(file), {}  # The first report only says that the process is ready.
    while True:
        pickle.dump(report, reports)
        reports.flush()
        method, arguments = pickle.load(requests)
        report = getattr(answers, method)(*arguments)


if __name__ == "__main__":
    serve(sys.argv[1])

"""`tools/course.py mark`, on one class that has every kind of submission."""

import csv
import os

import numpy as np
import pytest
from conftest import ROOT
from students import OTHER_ANSWERS, SOLUTIONS, edited, hand_in, python, with_body

# isort: split
import cases
import check

ALL = list(cases.CASES)
MISHAPS = {
    "q_update": "raise SystemExit(0)",
    "mlp": "while True: print('γ')",
    "value_loss": "import os; os._exit(0)",
    "rewards": "input()",
    "log_mean_exp": "return log_mean_exp(*arguments)",
    "belief": "return lambda: 'no number'",
}
# It has every input and result of the student's checker by heart.
LOOKUP = """
from numpy import array, inf, nan
def by_heart(name):
    return lambda *arguments: {{repr(i): result for i, result in TABLE[name]}}[repr(arguments)]
TABLE = {}
globals().update({{name: by_heart(name) for name in {}}})
"""


def mark(*arguments):
    as_on_windows = os.environ | {"PYTHONIOENCODING": "cp1252"}
    return python(ROOT / "tools" / "course.py", "mark", *arguments, env=as_on_windows)


def lookup(names):
    table = {name: [(c["arguments"], c["expected"]) for c in cases.CASES[name]] for name in names}
    with np.printoptions(floatmode="unique"):
        return LOOKUP.format(table, names)


@pytest.fixture(scope="module")
def marked(tmp_path_factory):
    """The table's rows by submission, and what the command printed."""
    folder = tmp_path_factory.mktemp("class")
    text = OTHER_ANSWERS.read_text("utf-8")
    (folder / "=1+1.py").write_text(text, "utf-8-sig", newline="\r\n")
    hand_in(folder / "γ, 17" / "work" / "exercises.py", edited("td_target", "+ gamma", "- gamma"))
    hand_in(folder / "mishaps.py", *(with_body(name, body) for name, body in MISHAPS.items()))
    hand_in(folder / "strays.py", "import absent", "1 / 0", "import os", "os._exit(0)", "exit()")
    hand_in(folder / "by_heart.py", lookup(["value_loss", "hindsight_error"]))
    imports = [
        "from solutions import *",
        "import importlib",
        "globals().update(vars(importlib.import_module('solutions')))",
        "globals().update(vars(importlib.import_module('examples.micro_iborm')))",
        "globals().update(vars(importlib.import_module('tinyiborm.engine.ops')))",
    ]
    (folder / "imports.py").write_text("\n".join(imports))
    (folder / "broken.py").write_text(SOLUTIONS["mlp"] + "def (", "utf-8")
    (folder / "unreadable" / "exercises.py").mkdir(parents=True)
    (folder / "essay.pdf").touch()
    done = mark(folder, "--out", folder / "marks.csv", "--seed", "7", "--seconds", "2")
    assert done.returncode == 0, done.stderr
    with open(folder / "marks.csv", encoding="utf-8", newline="") as file:
        return {row["submission"]: row for row in csv.DictReader(file)}, done.stdout


@pytest.mark.parametrize(
    "submission, lost",
    [
        ("'=1+1.py", []),
        ("γ, 17/work/exercises.py", ["td_target"]),
        ("mishaps.py", list(MISHAPS)),
        ("strays.py", []),
        ("by_heart.py", ["value_loss", "hindsight_error"]),
        ("imports.py", ALL),
        ("broken.py", ALL),
        ("unreadable/exercises.py", ALL),
    ],
)
def test_a_submission_loses_just_the_marks_that_it_should(marked, submission, lost):
    row = marked[0][submission]
    marks = [str(int(name not in lost)) for name in ALL]
    assert list(row) == ["submission", "mark", "out_of", *ALL]
    assert list(row.values())[1:] == [str(len(ALL) - len(lost)), str(len(ALL)), *marks]


def test_the_lecturer_is_told_why(marked):
    rows, printed = marked
    assert len(rows) == 8
    for words in [
        "--seed 7",
        "Not marked: essay.pdf",
        "mlp: ran for over 2 seconds",
        "value_loss: ended Python",
        "No module named 'absent'",
        "broken.py can't be read as Python",
    ]:
        assert words in printed


def test_answers_by_heart_do_pass_the_students_checker(tmp_path):
    file = hand_in(tmp_path / "a.py", lookup(["value_loss", "hindsight_error"]))
    assert check.mark(file=file)["mark"] == len(ALL)


def test_a_seed_fixes_the_inputs():
    def inputs(seed):
        return repr(cases.with_draws({"value_loss": []}, seed))

    assert inputs(5) == inputs(5) != inputs(6)


@pytest.mark.parametrize("out, cause", [("a.py", "must end in .csv"), ("a.csv", "no submissions")])
def test_a_mistaken_command_is_refused(out, cause, tmp_path):
    done = mark(tmp_path, "--out", tmp_path / out)
    assert done.returncode == 1 and cause in done.stderr and not os.listdir(tmp_path)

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
import course

ALL = list(cases.CASES)
MISHAPS = {
    "q_update": "raise SystemExit(0)",
    "mlp": "while True: print('γ')",
    "value_loss": "import os; os._exit(0)",
    "rewards": "input()",
    "log_mean_exp": "return log_mean_exp(*arguments)",
    "shuffle_test": "raise ValueError('\\ud800\\0' + 'long ' * 10**6)",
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


def rows_of(table):
    with open(table, encoding="utf-8", newline="") as file:
        return {row["student"]: row for row in csv.DictReader(file)}


def lookup(names, known=cases.CASES):
    table = {name: [(c["arguments"], c["expected"]) for c in known[name]] for name in names}
    with np.printoptions(floatmode="unique"):
        return LOOKUP.format(table, names)


@pytest.fixture(scope="module")
def marked(tmp_path_factory):
    """The table's rows by student, and what the command printed."""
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
    for seed in 0, 7:
        known = cases.with_draws({"value_loss": cases.CASES["value_loss"]}, seed)
        hand_in(folder / f"knows seed {seed}.py", lookup(["value_loss"], known))
    (folder / "essay.pdf").touch()
    done = mark(folder, "--out", folder / "marks.csv", "--seed", "7", "--seconds", "2")
    assert done.returncode == 0, done.stderr
    return rows_of(folder / "marks.csv"), done.stdout


@pytest.mark.parametrize(
    "student, lost",
    [
        ("'=1+1", []),
        ("γ, 17", ["td_target"]),
        ("mishaps", list(MISHAPS)),
        ("strays", []),
        ("by_heart", ["value_loss", "hindsight_error"]),
        ("imports", ALL),
        ("broken", ALL),
    ],
)
def test_a_submission_loses_only_the_marks_that_it_should(marked, student, lost):
    row = marked[0][student]
    assert set(row) == {"student", "submission", "mark", "out_of", *ALL, "reasons"}
    assert (row["mark"], row["out_of"]) == (str(len(ALL) - len(lost)), str(len(ALL)))
    assert [row[name] for name in ALL] == [str(int(name not in lost)) for name in ALL]


def test_the_marking_draws_its_inputs_from_the_seed_that_is_given(marked):
    assert [marked[0][f"knows seed {seed}"]["value_loss"] for seed in (0, 7)] == ["0", "1"]


def test_the_seed_is_a_new_one_unless_it_is_given(monkeypatch, tmp_path):
    seeds = []
    monkeypatch.setattr(course, "mark_folder", lambda *arguments: seeds.append(arguments[3]))
    for _ in range(3):
        course.mark([str(tmp_path), "--out", "marks.csv"], standalone_mode=False)
    assert len(set(seeds)) == 3


def test_the_reasons_are_printed_and_saved(marked):
    rows, printed = marked
    assert len(rows) == 10 and "--seed 7" in printed
    for student, words in [
        ("essay", "essay.pdf"),
        ("mishaps", "mlp: ran for over 2 seconds"),
        ("mishaps", "value_loss: ended Python"),
        ("strays", "No module named 'absent'"),
        ("broken", "broken.py can't be read as Python"),
    ]:
        assert words in printed and words in rows[student]["reasons"]
    assert len(rows["mishaps"]["reasons"].splitlines()) == len(MISHAPS)


def test_a_huge_error_text_is_cut_short(marked):
    rows, printed = marked
    assert "long long" in rows["mishaps"]["reasons"]
    assert len(rows["mishaps"]["reasons"]) < 2000 and len(printed) < 10_000


def test_a_student_with_nothing_to_mark_has_a_row_without_a_mark(marked):
    rows, printed = marked
    assert (rows["essay"]["mark"], rows["essay"]["mlp"]) == ("missing", "")
    assert printed.splitlines()[-1].endswith("essay")


def test_a_mistake_in_a_lesson_that_is_not_marked_costs_nothing(tmp_path):
    hand_in(tmp_path / "a.py", with_body("mlp", "return 0"), with_body("equilibria", "return 0"))
    assert mark(tmp_path, "--out", tmp_path / "m.csv", "--lessons", "1, 4-5").returncode == 0
    row = rows_of(tmp_path / "m.csv")["a"]
    set_there = ["q_update", "equilibria", "rewards", "continues", "g_values", "td_target"]
    assert list(row)[4:-1] == [*set_there, "hindsight_error"]
    assert (row["mark"], row["out_of"]) == ("6", "7") and "mlp" not in row["reasons"]


@pytest.mark.parametrize("text", ["0-3", "5-1", "13", "1-", "one", ""])
def test_lessons_that_dont_exist_are_refused(text):
    with pytest.raises(SystemExit, match="from 1 to 12"):
        course.lessons_in(text)


def test_memorised_answers_pass_the_students_checker(tmp_path):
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

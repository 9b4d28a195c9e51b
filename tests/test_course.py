import ast
import inspect
import json
import os
import re
import runpy
import subprocess
import sys
from functools import partial
from types import SimpleNamespace
from unittest import mock

import micro_iborm
import numpy as np
import pytest
from conftest import ROOT, refused

import tinyiborm

EXERCISES = ROOT / "examples" / "exercises"
with mock.patch.object(sys, "path", [str(EXERCISES), str(ROOT / "tools"), *sys.path]):
    import check
    import course
    import exercises
    import solutions

CHEAP = 1, 2, 4, 6, 8  # lessons whose claims CI checks at full size
HEADINGS = ["The idea", "Predict", "The experiment", "What the picture shows", "Discuss"]
only_in_ci = pytest.mark.skipif(not os.getenv("CI"), reason="for CI: slow, or open to students")
LECTURER = (course.PAGES / "lecturer.md").read_text("utf-8")
SOLUTIONS = {name: inspect.getsource(getattr(solutions, name)) for name in check.CASES}
each_lesson = pytest.mark.parametrize("number", course.LESSONS)

# Edits that turn a solution into a typical mistake, and words of the message that each one earns.
MISTAKES = [
    ("q_update", "q[next_state].max()", "q.max()", "row alone"),
    ("q_update", "q.copy()", "q", "changes"),
    ("q_update", "return new", "", "`return` missing"),
    ("equilibria", "max(axis=0)", "max()", "`max` without an axis"),
    ("equilibria", ", keepdims=True", "", "keepdims"),
    ("double_target", "next_q.argmax", "next_slow.argmax", "plain target"),
    ("double_target", "argmax(axis=1)", "argmax()", "`argmax` without an axis"),
    ("mutual_information", "joint > 0", "joint >= 0", "cells of 0"),
    ("log_mean_exp", "anp.max(scores)", "0", "log-sum-exp"),
    ("mlp", "x = x * (x > 0)", "x[x < 0] = 0", "never assign into an array"),
    ("td_target", "max(axis=1)", "max()", "`max` without an axis"),
    ("cross_entropy", "max(logits, axis=-1, keepdims=True)", "max(logits)", "without an axis"),
    ("shuffle_test", "abs(gaps)", "gaps", "either direction"),
    ("advantages", "gamma * lam", "lam", "both γ and λ"),
    ("belief", "prior * ", "", "prior"),
    ("optimist_value", "(up + down)", "1", "gave"),
    ("rewards", " & ~np.eye(len(picks), dtype=bool)", "", "own rival"),
    ("rewards", "arrived & (rivals & arrived).any(", "arrived * (rivals & arrived).sum(", "once"),
    ("mlp", "x = x * (x > 0)", "", "a hidden layer needs one"),
    ("adam_step", "m / (1 - 0.9**t), v / (1 - 0.999**t)", "m, v", "bias"),
    ("adam_step", "np.sqrt(v_hat) + 1e-8", "np.sqrt(v_hat + 1e-8)", "outside the root"),
    ("adam_step", " + 1e-8", "", "add ε"),
    ("adam_step", "return weights - ", "gradient *= 0; return weights - ", "changes"),
    ("value_loss", "[:, 0]", "", "shape"),
    ("critic_scores", "np.roll(x, 1, 0)", "x", "shuffle x"),
    ("critic_scores", "np.roll(x, 1, 0)", "np.roll(x, 1)", "`roll` without an axis"),
    ("dv_bound", "log_mean_exp(shuffled)", "anp.log(anp.mean(anp.exp(shuffled)))", "overflows"),
    ("g_values", "anp.concatenate", "np.concatenate", "use anp"),
    ("continues", '"collision"', '"collision", "timeout"', "truncation"),
    ("td_target", '"next_own"', '"own"', "next state"),
    ("td_target", '"next_own"', '"nxt_own"', "KeyError on line"),
    ("hindsight_error", "own[0], z[1]", "own[0], z[0]", "hindsight"),
    ("encode", "anp.tanh(h)", "h", "tanh"),
    ("cross_entropy", " - anp.max(logits, axis=-1, keepdims=True)", "", "overflows"),
    ("critic_loss", "anp.mean(anp.exp(shuffled - log_average))", "log_mean_exp(shuffled)", "plain"),
    ("equation_8", '- settings["lambda3"]', '+ settings["lambda3"]', "is wanted"),
    ("equation_8", 'batch["own"]', 'batch["next_own"]', "before the step"),
    ("equation_8", "(y - prediction)", "(y[:, None] - prediction)", 'a "td_loss" of'),
]


def answers(folder, name=None, right="", wrong=""):
    """Writes a student's file that has every solution, with one edit to one of them."""
    assert not name or right in SOLUTIONS[name]
    header = "import autograd.numpy as anp\nimport numpy as np\nfrom itertools import combinations"
    edited = [s.replace(right, wrong) if n == name else s for n, s in SOLUTIONS.items()]
    file = folder / "exercises.py"
    file.write_text("\n".join([header, "Array = np.ndarray", *edited]), "utf-8")
    return file


def python(*arguments, cwd=None):
    return subprocess.run([sys.executable, *arguments], cwd=cwd, capture_output=True, text=True)


@pytest.fixture
def handout(tmp_path):
    course.main("handout", str(tmp_path / "handout"))
    return tmp_path / "handout"


@pytest.mark.parametrize("name", check.CASES)
def test_an_exercise_has_a_solution_a_lesson_and_a_tested_mistake(name):
    solution, exercise = getattr(solutions, name), getattr(exercises, name)
    assert inspect.signature(solution) == inspect.signature(exercise)
    lesson = course.LESSONS[int(re.match(r"Lesson (\d+)", exercise.__doc__)[1])]
    assert f"`{name}`" in lesson.read_text("utf-8").split("**Exercise")[1]
    assert name in {mistake[0] for mistake in MISTAKES}
    given_away = re.search(r"gives away (.*?)\.", LECTURER, re.S)[1]
    assert (f"`{name}`" in given_away) == hasattr(micro_iborm, name) and f"`{name}`" in LECTURER


def test_the_solutions_that_no_port_checks_give_known_values():
    coin_and_copy = np.eye(2) / 2
    assert solutions.mutual_information(coin_and_copy) == pytest.approx(np.log(2))
    assert solutions.shuffle_test(np.arange(5.0), np.arange(5.0, 10)) == pytest.approx(2 / 252)
    assert solutions.optimist_value(3, -2, 1 / 3, beta=1 / 3) == pytest.approx(1)  # A hare's worth.
    returns_less_values = [1 + 0.5 * 2 + 0.25 * 4 - 7, 2 + 0.5 * 4 - 5]
    found = solutions.advantages(np.array([1.0, 2]), np.array([7.0, 5, 4]), 0.5, lam=1)
    assert found == pytest.approx(returns_less_values)


@pytest.mark.parametrize("name, right, wrong, words", MISTAKES)
def test_one_mistake_gets_one_message_and_costs_one_mark(name, right, wrong, words, tmp_path):
    result = check.mark(file=answers(tmp_path, name, right, wrong))
    assert words in result["exercises"][name]
    assert result["mark"] == result["out_of"] - 1 == len(check.CASES) - 1


@pytest.mark.parametrize("text", ["def mlp(:", "raise SystemExit"])
def test_a_file_that_cant_be_run_gets_one_message(text, tmp_path):
    (tmp_path / "broken.py").write_text(text)
    result = check.mark(file=tmp_path / "broken.py")
    assert result["mark"] == 0 and len(check.as_text(result).splitlines()) == 2
    assert "line 1" in result["error"]


@only_in_ci
def test_the_exercises_ship_unsolved():
    verdicts = list(check.mark()["exercises"].values())
    assert verdicts.count("not written yet") == len(verdicts) - 1  # One has a bug to find.
    assert "correct" not in verdicts
    assert python(EXERCISES / "train.py").stderr.startswith("First solve mlp")


def test_the_handouts_checker_marks_without_solutions(handout):
    answers(handout, "mlp", "last = ", "print('a stray print'); last = ")
    solved = python("check.py", "--json", cwd=handout)
    assert (solved.returncode, json.loads(solved.stdout)["mark"]) == (0, len(check.CASES))

    answers(handout, "mlp", "x = x * (x > 0)", "")
    slipped = python("check.py", cwd=handout)
    *lines, last = slipped.stdout.splitlines()
    blamed = [line for line in lines if not line.endswith((": correct", ": waits for mlp"))]
    assert len(blamed) == 1 and "a hidden layer needs one" in blamed[0]
    assert (slipped.returncode, last) == (1, "mark: 16 of 23")


def test_the_handout_holds_no_solution_and_overwrites_nothing(handout):
    texts = [path.read_text("utf-8") for path in handout.glob("*.py")]
    for path in handout.glob("*.ipynb"):
        texts += [cell["source"] for cell in json.loads(path.read_text("utf-8"))["cells"]]
    everything = "\n".join(texts)
    assert "micro_iborm" not in everything and "import solutions" not in everything
    for name, source in SOLUTIONS.items():
        assert everything.count(f"\ndef {name}(") == 1
        statements = [ast.get_source_segment(source, s) for s in ast.parse(source).body[0].body]
        code = [statement for statement in statements if statement[0] != '"']
        assert not all(statement in everything for statement in code), name
    with pytest.raises(SystemExit, match="in use"):
        course.handout(handout)


def test_the_handouts_notebooks_are_valid_and_find_their_files(handout):
    nbformat = pytest.importorskip("nbformat")
    for number, lesson in course.LESSONS.items():
        notebook = nbformat.read(handout / f"{lesson.stem}.ipynb", 4)
        nbformat.validate(notebook)
        prose = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
        links = re.findall(r"\]\(([^)]*)\)", prose)
        assert f"diagrams/diagram{number}.png" in links
        assert all((handout / link).exists() for link in links)
        assert 'check.report("' in notebook.cells[-1].source


def test_a_handed_out_notebook_runs_in_a_real_kernel(handout, monkeypatch):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    monkeypatch.setenv("QUICK", "1")
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = nbformat.read(handout / "04_the_task.ipynb", 4)
    nbclient.NotebookClient(notebook, resources={"metadata": {"path": handout}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs)
    assert "image/gif" in json.dumps(outputs)
    assert outputs[-1].text.endswith("mark: 0 of 2\n")


def test_both_ways_to_train_call_each_of_the_students_functions(handout, capsys):
    """They replace equal ones of micro_iborm.py, whose own test trains it to the end."""
    needed = [name for name in check.CASES if hasattr(micro_iborm, name)]
    spies = {name: mock.Mock(wraps=getattr(solutions, name)) for name in needed}
    modules = {"exercises": SimpleNamespace(**spies), "check": mock.Mock(CASES=check.CASES)}
    shortened = {
        "train": partial(micro_iborm.train, episodes=40),
        "success_rate": partial(micro_iborm.success_rate, episodes=2),
    }
    ours = micro_iborm.train(episodes=40).networks
    with mock.patch.dict(sys.modules, modules), mock.patch.dict(vars(micro_iborm), shortened):
        runpy.run_path(str(EXERCISES / "train.py"))
        assert all(spy.called for spy in spies.values())
        theirs = runpy.run_path(str(handout / "train.py"))["train"](episodes=40).networks
    np.testing.assert_equal(theirs, ours)
    assert capsys.readouterr().out.endswith("%\n")


@each_lesson
def test_a_lesson_runs_and_draws_what_its_page_shows(number, tmp_path, monkeypatch):
    monkeypatch.setenv("QUICK", "1")
    lesson = course.LESSONS[number]
    claims, _ = course.run(lesson, 0, tmp_path)
    page = course.page_path(lesson).read_text("utf-8")
    assert re.findall(r"^holds: (.*)", page, re.M) == list(claims)
    assert {path.name for path in tmp_path.glob("*.*")} == set(
        re.findall(r"\]\((lesson.*)\)", page)
    )


@only_in_ci
@pytest.mark.parametrize("number", CHEAP)
def test_a_lessons_claims_hold_at_full_size(number, monkeypatch):
    monkeypatch.delenv("QUICK", raising=False)
    assert course.check(course.LESSONS[number]) == []


def test_a_false_claim_is_reported_with_its_seed(tmp_path):
    lesson = tmp_path / "lesson.py"
    lesson.write_text(
        '# %%\nimport os\nclaims = {"lucky": os.environ["SEED"] == "0", "so": True}\n'
    )
    assert course.check(lesson) == ["lesson.py, seed 1: lucky"]


@each_lesson
def test_a_page_is_its_script_and_has_every_part(number):
    lesson = course.LESSONS[number]
    page = course.page_path(lesson).read_text("utf-8")
    assert page == course.page(lesson, course.kept_results(lesson)), "run tools/course.py prose"
    assert re.findall(r"^## (.*)", page, re.M) == HEADINGS and f"](diagram{number}.png)" in page
    notes = LECTURER.split(f"\n### Lesson {number}\n")[1].split("\n#")[0]
    numbers = [re.findall(r"^\d\.", text, re.M) for text in (page.split("## Discuss")[1], notes)]
    assert numbers[0] == numbers[1] != []


def test_iborm_trains_on_a_task_of_ones_own(tmp_path):
    pytest.importorskip("mpe2")
    task = pytest.importorskip("simple_spread").SimpleSpread()
    tinyiborm.train(out=tmp_path, task=task, episodes=20, hidden1=8, hidden2=8)
    assert tinyiborm.load(tmp_path, task).optimizer.steps == (20 * 25 - 200) // 8
    assert tinyiborm.evaluate(tmp_path, task=task, episodes=2)["mean_steps"] == 25
    assert "task of your own" in refused("eval", tmp_path)

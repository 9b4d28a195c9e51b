import inspect
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import micro_iborm
import pytest
from conftest import ROOT, refused

import tinyiborm

EXERCISES = ROOT / "examples" / "exercises"
with mock.patch.object(sys, "path", [str(EXERCISES), str(ROOT / "tools"), *sys.path]):
    import check
    import course
    import exercises
    import solutions

CHEAP = 1, 2, 3, 6, 8  # lessons whose claims CI checks at full size
HEADINGS = ["The idea", "Predict", "The experiment", "What the picture shows", "Discuss"]
only_in_ci = pytest.mark.skipif(not os.getenv("CI"), reason="for CI: slow, or open to students")
each_lesson = pytest.mark.parametrize("number", course.LESSONS)

# Edits that turn a solution into a typical mistake, and words of the message that each one earns.
MISTAKES = [
    ("rewards", " & ~np.eye(len(picks), dtype=bool)", "", "own rival"),
    ("rewards", "arrived & (rivals & arrived).any(", "arrived * (rivals & arrived).sum(", "once"),
    ("mlp", "x = x * (x > 0)", "", "a hidden layer needs one"),
    ("adam_step", "m / (1 - 0.9**t), v / (1 - 0.999**t)", "m, v", "bias"),
    ("adam_step", "np.sqrt(v_hat) + 1e-8", "np.sqrt(v_hat + 1e-8)", "outside the root"),
    ("adam_step", " + 1e-8", "", "add ε"),
    ("adam_step", "return weights - ", "gradient *= 0; return weights - ", "changes"),
    ("value_loss", "[:, 0]", "", "shape"),
    ("critic_scores", "np.roll(x, 1, 0)", "x", "shuffle x"),
    ("critic_scores", "np.roll(x, 1, 0)", "np.roll(x, 1)", "as result 2 of 2"),
    ("dv_bound", "log_mean_exp(shuffled)", "anp.log(anp.mean(anp.exp(shuffled)))", "overflows"),
    ("g_values", "anp.concatenate", "np.concatenate", "use anp"),
    ("continues", '"collision"', '"collision", "timeout"', "time limit"),
    ("td_target", '"next_own"', '"own"', "next state"),
    ("td_target", '"next_own"', '"nxt_own"', "KeyError('nxt_own') on line 3"),
    ("hindsight_error", "own[0], z[1]", "own[0], z[0]", "hindsight"),
    ("encode", "anp.tanh(h)", "h", "tanh"),
    ("cross_entropy", " - anp.max(logits, axis=-1, keepdims=True)", "", "overflows"),
    ("critic_loss", "anp.mean(anp.exp(shuffled - log_average))", "log_mean_exp(shuffled)", "plain"),
    ("equation_8", '- settings["lambda3"]', '+ settings["lambda3"]', "is wanted"),
    ("equation_8", 'batch["own"]', 'batch["next_own"]', "before the step"),
    ("equation_8", "(y - prediction)", "(y[:, None] - prediction)", 'a "td_loss" of'),
    ("sinkhorn", ", keepdims=True", "", "keepdims"),
]


@pytest.mark.parametrize("name", check.CASES)
def test_the_checker_passes_a_solution_that_fits_its_exercise(name):
    solution, exercise = getattr(solutions, name), getattr(exercises, name)
    assert check.problem(name, solution) is None
    assert inspect.signature(solution) == inspect.signature(exercise)
    lesson = course.LESSONS[int(re.match(r"Lesson (\d)", exercise.__doc__)[1])]
    assert f"`{name}`" in lesson.read_text("utf-8").split("**Exercise")[1]
    assert name in {mistake[0] for mistake in MISTAKES}


@pytest.mark.parametrize("name, right, wrong, words", MISTAKES)
def test_the_checker_explains_a_mistake(name, right, wrong, words):
    solution = getattr(solutions, name)
    scope, source = dict(solution.__globals__), inspect.getsource(solution)
    assert right in source
    exec(source.replace(right, wrong), scope)
    assert words in check.problem(name, scope[name])


@only_in_ci
def test_the_exercises_ship_unsolved():
    def run(script):
        return subprocess.run([sys.executable, EXERCISES / script], capture_output=True, text=True)

    checked, trained = run("check.py"), run("train.py")
    assert checked.returncode == trained.returncode == 1
    assert checked.stdout.count(": not written yet\n") == len(check.CASES) - 1  # one has a bug
    assert ": correct\n" not in checked.stdout and trained.stderr.startswith("First solve rewards")


def test_training_calls_each_of_the_students_functions(capsys):
    """They replace equal ones of micro_iborm.py, whose own test trains it to the end."""
    answers = {name: mock.Mock(wraps=getattr(solutions, name)) for name in check.CASES}
    modules = {"exercises": SimpleNamespace(**answers), "check": check}
    train, score = micro_iborm.train, micro_iborm.success_rate

    def short_training():
        for answer in answers.values():
            answer.reset_mock()  # the checker has called them
        return train(episodes=40)

    shortened = {"train": short_training, "success_rate": lambda iborm: score(iborm, 2)}
    with mock.patch.dict(sys.modules, modules), mock.patch.dict(vars(micro_iborm), shortened):
        runpy.run_path(str(EXERCISES / "train.py"))
    for name, answer in answers.items():
        assert answer.called == ("not needed for training" not in getattr(exercises, name).__doc__)
    assert capsys.readouterr().out.endswith("%\n")


@each_lesson
def test_a_lesson_runs_and_draws_what_its_page_shows(number, tmp_path, monkeypatch):
    monkeypatch.setenv("QUICK", "1")
    lesson = course.LESSONS[number]
    claims, _ = course.run(lesson, 0, tmp_path)
    page = course.page_path(lesson).read_text("utf-8")
    assert re.findall(r"^holds: (.*)", page, re.M) == list(claims)
    assert {path.name for path in tmp_path.iterdir()} == set(re.findall(r"\]\((lesson.*)\)", page))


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
    answers = Path(ROOT, "docs/course.md").read_text("utf-8").split(f"\n### Lesson {number}\n")[1]
    numbers = [
        re.findall(r"^\d\.", text, re.M)
        for text in (page.split("## Discuss")[1], answers.split("\n#")[0])
    ]
    assert numbers[0] == numbers[1] != []


def test_lessons_open_as_notebooks():
    jupytext = pytest.importorskip("jupytext")
    for lesson in course.LESSONS.values():
        kinds = [cell.cell_type == "markdown" for cell in jupytext.read(lesson).cells]
        assert kinds == [prose for prose, _ in course.cells(lesson)]


def test_iborm_trains_on_a_task_of_ones_own(tmp_path):
    pytest.importorskip("mpe2")
    task = pytest.importorskip("simple_spread").SimpleSpread()
    tinyiborm.train(out=tmp_path, task=task, episodes=20, hidden1=8, hidden2=8)
    assert tinyiborm.load(tmp_path, task).optimizer.steps == (20 * 25 - 200) // 8
    assert tinyiborm.evaluate(tmp_path, task=task, episodes=2)["mean_steps"] == 25
    assert "task of your own" in refused("eval", tmp_path)

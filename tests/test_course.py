import inspect
import os
import runpy
import subprocess
import sys
from unittest import mock

import matplotlib
import pytest
from conftest import ROOT, refused
from exercises import check, solutions

import tinyiborm
from tinyiborm.methods import METHODS

LESSONS = sorted((ROOT / "examples").glob("0*.py"))

# For each exercise: an edit that turns the solution into a typical mistake, and the hint it earns.
MISTAKES = {
    "conflict_rewards": (".sum(1) - 1", ".sum(1)", "own rival"),
    "adam_step": ("m / (1 - 0.9**t) / (np.sqrt(v / (1 - 0.999**t))", "m / (np.sqrt(v)", "bias"),
    "value_loss": ("[:, 0]", "", "shape"),
    "dv_bound": ("shuffled.max()", "0", "overflows"),
    "td_target": ("~terminated", "~(terminated | truncated)", "time limit"),
    "hindsight_error": ("own[0], z[1]", "own[0], z[0]", "hindsight"),
    "equation_8": ("- 0.1", "+ 0.1", "wanted"),
    "sinkhorn": (", keepdims=True", "", "keepdims"),
}


@pytest.mark.parametrize("name", check.CASES)
def test_a_checker_passes_the_solution_and_explains_a_blank_and_a_mistake(name):
    solution, (right, wrong, hint) = getattr(solutions, name), MISTAKES[name]
    assert check.problem(name, solution) is None

    def blank(*_):
        raise NotImplementedError

    assert check.problem(name, blank) == "not written yet"
    scope = dict(vars(solutions))
    exec(inspect.getsource(solution).replace(right, wrong), scope)
    assert hint in check.problem(name, scope[name])


@pytest.mark.skipif(not os.getenv("CI"), reason="a student may have solved them")
def test_the_exercises_ship_unsolved():
    result = subprocess.run([sys.executable, check.__file__], capture_output=True, text=True)
    assert result.returncode == 1 and ": correct\n" not in result.stdout
    assert len(result.stdout.splitlines()) == len(check.CASES)


@pytest.mark.filterwarnings("ignore:.*non-interactive")
@pytest.mark.parametrize("lesson", LESSONS, ids=lambda path: path.stem)
def test_a_lesson_runs_and_ends_in_a_picture(lesson, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("QUICK", "1")
    matplotlib.use("agg")
    with mock.patch.dict(METHODS):
        runpy.run_path(str(lesson))
    assert (tmp_path / f"lesson{lesson.name[1]}.png").stat().st_size > 5000


def test_lessons_open_as_notebooks():
    jupytext = pytest.importorskip("jupytext")
    for lesson in LESSONS:
        assert {cell.cell_type for cell in jupytext.read(lesson).cells} == {"markdown", "code"}


def test_iborm_trains_on_a_task_of_ones_own(tmp_path):
    pytest.importorskip("mpe2")
    task = pytest.importorskip("simple_spread").SimpleSpread()
    tinyiborm.train(out=tmp_path, task=task, episodes=20, hidden1=8, hidden2=8)
    assert tinyiborm.load(tmp_path, task).optimizer.steps == (20 * 25 - 200) // 8
    assert tinyiborm.evaluate(tmp_path, task=task, episodes=2)["mean_steps"] == 25
    assert "task of your own" in refused("eval", tmp_path)

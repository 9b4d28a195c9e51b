import os
import re

import lessons
import pages
import pytest
from conftest import refused
from students import python

import tinyiborm
from tests.shared.lessons import each_lesson, only_in_ci

CHEAP = 1, 2, 4, 6, 8  # lessons whose claims CI checks at full size
HEADINGS = ["The idea", "Predict", "The experiment", "What the picture shows", "Discuss"]
LECTURER = (lessons.PAGES / "lecturer.md").read_text("utf-8")


@each_lesson
def test_a_lesson_runs_and_draws_what_its_page_shows(number, tmp_path, monkeypatch):
    monkeypatch.setenv("QUICK", "1")
    lesson = lessons.LESSONS[number]
    claims, results = pages.run(lesson, 0, tmp_path)
    printed = "".join(re.findall(r"```text(.*?)```", "".join(results), re.S))
    assert (
        printed.encode("cp1252", "replace").decode("cp1252") == printed
    )  # Windows' pipes have that.
    page = pages.page_path(lesson).read_text("utf-8")
    assert re.findall(r"^holds: (.*)", page, re.M) == list(claims)
    assert {path.name for path in tmp_path.glob("*.*")} == set(
        re.findall(r"\]\((lesson.*)\)", page)
    )


@pytest.mark.parametrize("number", [10, 11])
def test_a_lesson_runs_to_its_end_without_the_students_answers(number, tmp_path):
    unattended = os.environ | {"QUICK": "1", "MPLBACKEND": "agg"}
    done = python(lessons.LESSONS[number], cwd=tmp_path, env=unattended, input="")
    assert done.returncode == 0 and "First solve" in done.stdout, done.stderr


@only_in_ci
@pytest.mark.parametrize("number", CHEAP)
def test_a_lessons_claims_hold_at_full_size(number, monkeypatch):
    monkeypatch.delenv("QUICK", raising=False)
    assert pages.check(lessons.LESSONS[number]) == []


def test_a_false_claim_is_reported_with_its_seed(tmp_path):
    lesson = tmp_path / "lesson.py"
    lesson.write_text(
        '# %%\nimport os\nclaims = {"lucky": os.environ["SEED"] == "0", "so": True}\n'
    )
    assert pages.check(lesson) == ["lesson.py, seed 1: lucky"]


@each_lesson
def test_a_lessons_page_matches_its_script_and_has_every_section(number):
    lesson = lessons.LESSONS[number]
    page = pages.page_path(lesson).read_text("utf-8")
    assert page == pages.page(lesson, pages.kept_results(lesson)), "run tools/course.py prose"
    assert re.findall(r"^## (.*)", page, re.M) == HEADINGS and f"](diagram{number}.png)" in page
    notes = LECTURER.split(f"\n### Lesson {number}\n")[1].split("\n#")[0]
    numbers = [re.findall(r"^\d\.", text, re.M) for text in (page.split("## Discuss")[1], notes)]
    assert numbers[0] == numbers[1] != []


def test_iborm_trains_on_a_task_of_ones_own(tmp_path):
    pytest.importorskip("mpe2")
    task = pytest.importorskip("simple_spread").SimpleSpread()
    tinyiborm.train(out=tmp_path, task=task, episodes=20, hidden1=8, hidden2=8)
    assert tinyiborm.load(tmp_path, task).optimizer.steps == (20 * 25 - 200) // 4
    assert tinyiborm.evaluate(tmp_path, task=task, episodes=2)["mean_steps"] == 25
    assert "task of your own" in refused("eval", tmp_path)

import ast
import base64
import json
import os
import re
import shutil
import zipfile

import handout
import lessons
import pytest
from conftest import ROOT
from students import SOLUTIONS, hand_in, python

from tests.shared.lessons import each_lesson, only_in_ci


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    """The handout, but for its wheel."""
    folder = tmp_path_factory.mktemp("course")
    handout.write_course(folder)
    return folder


def sources(notebook, kind):
    cells = json.loads(notebook.read_bytes())["cells"]
    return [cell["source"] for cell in cells if cell["cell_type"] == kind]


def test_the_handout_holds_no_solution_and_overwrites_nothing(course):
    texts = [path.read_text("utf-8") for path in course.iterdir() if path.suffix != ".ipynb"]
    texts += [code for notebook in course.glob("*.ipynb") for code in sources(notebook, "code")]
    everything = "\n".join(texts)
    assert "import micro_iborm" not in everything and "import solutions" not in everything
    for name, source in SOLUTIONS.items():
        assert everything.count(f"\ndef {name}(") == 1
        statements = [ast.get_source_segment(source, s) for s in ast.parse(source).body[0].body]
        code = [statement for statement in statements if statement[0] != '"']
        assert not all(statement in everything for statement in code), name
    with pytest.raises(SystemExit, match="in use"):
        handout.write_handout(course)


@each_lesson
def test_a_notebook_has_a_title_its_own_diagram_and_its_checks(number, course):
    notebook = course / f"{lessons.LESSONS[number].stem}.ipynb"
    prose = "\n".join(sources(notebook, "markdown"))
    assert prose.startswith(f"# {number}. ")
    assert not re.search(r"\w\n1\. ", prose), "a wrapped line that begins with 1. starts a list"
    diagram = (lessons.PAGES / f"diagram{number}.png").read_bytes()
    assert f"](data:image/png;base64,{base64.b64encode(diagram).decode()})" in prose
    assert 'check.report("' in sources(notebook, "code")[-1]


def test_no_link_leads_out_of_the_handout(course):
    texts = [page.read_text("utf-8") for page in course.glob("*.md")]
    texts += [text for notebook in course.glob("*.ipynb") for text in sources(notebook, "markdown")]
    links = set(re.findall(r"\]\((?!data:)([^)]*)\)", "\n".join(texts)))
    assert {"exercises.py", "own-task.md"} <= links <= set(os.listdir(course))


def test_a_notebook_says_so_if_it_cant_find_the_handout(course, tmp_path):
    first_cell = sources(course / "01_two_tables.ipynb", "code")[0]
    assert "Unpack it there" in python("-c", first_cell, cwd=tmp_path).stderr


@only_in_ci
def test_a_notebook_runs_in_a_real_kernel_beside_the_unpacked_handout(tmp_path, monkeypatch):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    monkeypatch.setenv("QUICK", "1")
    monkeypatch.delenv("MPLBACKEND", raising=False)
    folder = tmp_path / "our course"
    assert python(ROOT / "tools" / "course.py", "handout", folder).returncode == 0
    (wheel,) = folder.glob("*.whl")
    with zipfile.ZipFile(wheel) as files:
        assert all(name.startswith("tinyiborm") for name in files.namelist())
        assert "tinyiborm/pretrained/iborm/checkpoint.npz" in files.namelist()
    for path in folder.glob("*.ipynb"):
        nbformat.validate(nbformat.read(path, 4))

    notebook = nbformat.read(folder / "04_the_task.ipynb", 4)
    nbclient.NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs)
    assert "image/gif" in json.dumps(outputs)
    assert outputs[-1].text.endswith("mark: 0 of 2\n")


def test_a_lesson_gets_the_students_own_answers_once_they_are_right(course, tmp_path):
    folder = shutil.copytree(course, tmp_path / "course")
    cell = "import yours; mine = yours.answers('belief'); print(mine and mine.belief.__doc__)"
    blank = python("-c", cell, cwd=folder).stdout
    assert "First solve belief" in blank and blank.endswith("None\n")
    hand_in(folder / "exercises.py", "belief.__doc__ = 'her own'")
    assert python("-c", cell, cwd=folder).stdout == "her own\n"

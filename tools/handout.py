"""Writes what a student gets: notebooks, exercises, their checker, the contest, and the wheel."""

import ast
import base64
import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from lessons import EXAMPLES, EXERCISES, LESSONS, LINK, PAGES, ROOT, cells, exercises_of

sys.path.append(str(EXERCISES))

import cases  # noqa: E402

TOOLS = Path(__file__).resolve().parent
COPIED = [EXERCISES / name for name in ("exercises.py", "check.py", "attempts.py")]
COPIED += [EXAMPLES / "hunt.py", EXAMPLES / "yours.py", EXAMPLES / "contest" / "entry.py"]
COPIED += [TOOLS / name for name in ("contest.py", "competing.py", "apart.py", "submissions.py")]
MANUAL = ["foraging.md", "reading.md", "partners.md", "own-task.md", "own-method.md"]
MANUAL += ["new-partners.md", "batched-task.md"]
MANUAL = [ROOT / "docs" / name for name in MANUAL]  # The lessons refer to these pages.
MANUAL += [PAGES / "contest.md"]


def self_contained(markdown: str, home: Path) -> str:
    """Text from the folder `home`, with its pictures in it, and no link out of the handout."""

    def relink(link: re.Match) -> str:
        text, target = link[1], (home / link[2].partition("#")[0]).resolve()
        if target.suffix == ".png":
            return (
                f"[{text}](data:image/png;base64,{base64.b64encode(target.read_bytes()).decode()})"
            )
        if target in (*COPIED, *MANUAL, EXERCISES / "train.py"):
            return f"[{text}]({target.name})"
        return text

    return re.sub(LINK, relink, markdown)


def notebook(lesson: Path) -> dict:
    """The lesson in Jupyter's format. Its first code sets it up, and its last runs the checker."""
    parts = cells(lesson)
    marking = "import check\n\n# Save exercises.py, then run this cell again.\n"
    marking += f"check.report({json.dumps(exercises_of(lesson))[1:-1]})"
    first_code = [prose for prose, _ in parts].index(False)
    parts.insert(first_code, (False, (TOOLS / "first_cell.py").read_text("utf-8").strip()))
    written = []
    for number, (prose, text) in enumerate([*parts, (False, marking)]):
        if prose:
            cell = {"cell_type": "markdown", "source": self_contained(text, EXAMPLES)}
        else:
            cell = {"cell_type": "code", "source": text, "outputs": [], "execution_count": None}
        written.append(cell | {"id": f"cell-{number}", "metadata": {}})
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    metadata = {"kernelspec": kernel, "language_info": {"name": "python"}}
    return {"cells": written, "metadata": metadata, "nbformat": 4, "nbformat_minor": 5}


def cases_as_numbers() -> str:
    """A cases.py that has the solutions' results, and none of their code."""
    lines = [
        '"""The numbers that check.py tries your answers on. There is nothing to edit."""\n',
        "import numpy as np",
        "from numpy import array, inf, nan\n",
        "STAND_INS = {}",
    ]
    with np.printoptions(threshold=sys.maxsize, floatmode="unique", linewidth=sys.maxsize):
        for name in "DIFFERENTIATED", "NEEDS_ARRAYS", "ANY_SHAPE", "CASES":
            lines.append(f"{name} = {getattr(cases, name)}")
    return "\n".join(lines) + "\n"


def learner_with_gaps() -> str:
    """A train.py: micro_iborm.py, where each function that is an exercise is the student's own."""
    source = (EXAMPLES / "micro_iborm.py").read_text("utf-8")
    functions = [node for node in ast.parse(source).body if isinstance(node, ast.FunctionDef)]
    gaps = [node for node in functions if node.name in cases.CASES]
    text = source[source.index("N, EPISODES") : source.index("# ---- The proof")]
    for node in gaps:
        theirs = f"{node.name} = yours.{node.name}"
        text = text.replace(ast.get_source_segment(source, node), theirs)
    return (
        '"""Trains three agents by IBORM, with your answers in exercises.py, then tests them.\n\n'
        "Equations and lines are numbered as in the paper, whose Algorithm 1 is `train` below.\n"
        '"""\n\nimport check\n'
        + source[source.index("import numpy as np") : source.index("N, EPISODES")]
        + f"yours = check.require(*{[node.name for node in gaps]})\n\n"
        + f'{text}if __name__ == "__main__":\n'
        '    print(f"success on unseen tasks: {success_rate(train()):.1%}")\n'
    )


def write_wheel(folder: Path) -> None:
    """It is built from a copy, since a build leaves files behind, and picks up old ones."""
    with tempfile.TemporaryDirectory() as copy:
        shutil.copytree(ROOT / "tinyiborm", Path(copy, "tinyiborm"))
        for name in "pyproject.toml", "README.md", "LICENSE":
            shutil.copy(ROOT / name, copy)
        command = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", copy]
        if subprocess.run([*command, "--wheel-dir", folder]).returncode:
            sys.exit("pip couldn't build tinyiborm's wheel, for the reason above")


def write_course(folder: Path) -> None:
    texts = {"cases.py": cases_as_numbers(), "train.py": learner_with_gaps()}
    texts["README.md"] = (TOOLS / "handout.md").read_text("utf-8")
    for lesson in LESSONS.values():
        texts[f"{lesson.stem}.ipynb"] = json.dumps(notebook(lesson), indent=1, ensure_ascii=False)
    for page in MANUAL:
        texts[page.name] = self_contained(page.read_text("utf-8"), page.parent)
    for name, text in texts.items():
        (folder / name).write_text(text, "utf-8")
    for file in COPIED:
        shutil.copy(file, folder)


def write_handout(folder: Path) -> None:
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        sys.exit(f"{folder} is in use, and may hold someone's answers: choose a new folder")
    folder.mkdir(parents=True, exist_ok=True)
    write_wheel(folder)
    write_course(folder)
    print(f"Wrote {len(LESSONS)} notebooks and the exercises. Begin with {folder / 'README.md'}.")

"""Writes the course's handout, checks the lessons' claims, and writes their pages in docs/lessons.

python tools/course.py handout DIR          write what a student gets into a new folder
python tools/course.py check [NUMBER...]    run each lesson on two seeds; fail if a claim does
python tools/course.py pages [NUMBER...]    the same, and write its page from the first seed
python tools/course.py prose [NUMBER...]    run nothing: renew a page's text, keep its results
"""

import ast
import contextlib
import io
import json
import os
import re
import runpy
import shutil
import sys
import tempfile
from pathlib import Path
from unittest import mock

import matplotlib.pyplot as plt
import numpy as np

ROOT = Path(__file__).resolve().parents[1]
EXAMPLES, PAGES = ROOT / "examples", ROOT / "docs" / "lessons"
EXERCISES = EXAMPLES / "exercises"
LESSONS = {int(path.name[:2]): path for path in sorted(EXAMPLES.glob("[0-9]*.py"))}
SEEDS = 0, 1
LINK = r"\[([^\]]*)\]\(([^)]+)\)"
RESULTS = r"(?:\n\n```text\n.*?\n```)?(?:\n\n<[^\n]*)?(?:\n\n!\[[^\n]*\]\(lesson[^\n]*\))*"


def cells(lesson: Path) -> list[tuple[bool, str]]:
    """For each cell of the script: whether it is prose, and its text."""
    _, *parts = re.split(r"^# %%( \[markdown\])?\n", lesson.read_text("utf-8"), flags=re.M)
    return [
        (bool(prose), re.sub(r"^# ?", "", text, flags=re.M).strip() if prose else text.strip())
        for prose, text in zip(parts[::2], parts[1::2], strict=True)
    ]


def execute(code: str, name: str, scope: dict) -> object:
    """Runs a cell. As in a notebook, an expression at its end gives the cell's value."""
    tree = ast.parse(code)
    last = tree.body.pop().value if isinstance(tree.body[-1], ast.Expr) else None
    exec(compile(tree, name, "exec"), scope)
    return last and eval(compile(ast.Expression(last), name, "eval"), scope)


def run(lesson: Path, seed: int, folder: Path) -> tuple[dict[str, bool], list[str]]:
    """Returns the claims, and as Markdown what each code cell printed and drew in the folder."""
    scope, results = {"__name__": "__main__", "__file__": str(lesson)}, []
    with contextlib.ExitStack() as stack:
        stack.enter_context(mock.patch.dict(os.environ, SEED=str(seed)))
        stack.enter_context(mock.patch.object(sys, "path", [str(EXAMPLES), *sys.path]))
        stack.enter_context(mock.patch.object(plt, "show", lambda: plt.close("all")))
        stack.callback(os.chdir, Path.cwd())
        os.chdir(folder)
        plt.switch_backend("agg")
        for code in (text for prose, text in cells(lesson) if not prose):
            before = set(folder.glob("lesson*"))
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                value = execute(code, lesson.name, scope)
            result = f"\n\n```text\n{printed.getvalue().rstrip()}\n```" if printed.tell() else ""
            if isinstance(value, dict) and hasattr(
                value, "_repr_html_"
            ):  # It is a table of scores.
                result += f"\n\n{value._repr_html_()}"
            for picture in sorted(set(folder.glob("lesson*")) - before):
                result += f"\n\n![What the code above draws]({picture.name})"
            results.append(result)
    return scope["claims"], results


def page(lesson: Path, results: list[str]) -> str:
    def relink(link: re.Match) -> str:
        return f"[{link[1]}]({Path(os.path.relpath(EXAMPLES / link[2], PAGES)).as_posix()})"

    remaining = iter(results)
    blocks = [
        re.sub(LINK, relink, text) if prose else f"```python\n{text}\n```{next(remaining)}"
        for prose, text in cells(lesson)
    ]
    source = f"[{lesson.name}](../../examples/{lesson.name})"
    footer = (
        f"This page is generated from {source}, with seed 0. Back to [the course](../course.md)."
    )
    return "\n\n".join([*blocks, "---", footer]) + "\n"


def page_path(lesson: Path) -> Path:
    return PAGES / f"{lesson.stem}.md"


def kept_results(lesson: Path) -> list[str]:
    """The results on a lesson's page, provided that they came from the code as it is now."""
    pattern = rf"```python\n(.*?)\n```({RESULTS})"
    found = re.findall(pattern, page_path(lesson).read_text("utf-8"), flags=re.S)
    if [code for code, _ in found] != [text for prose, text in cells(lesson) if not prose]:
        raise SystemExit(f"the code of {lesson.name} has changed: run `tools/course.py pages`")
    return [result for _, result in found]


def check(lesson: Path, write: bool = False) -> list[str]:
    """Returns the claims that fail."""
    failed = []
    for seed in SEEDS:
        with tempfile.TemporaryDirectory() as folder:
            start = sum(os.times()[:4])  # The processor's time, with that of child processes.
            claims, results = run(lesson, seed, Path(folder))
            print(f"{lesson.name}, seed {seed}, {sum(os.times()[:4]) - start:.0f} s", *results)
            failed += [f"{lesson.name}, seed {seed}: {c}" for c, held in claims.items() if not held]
            if write and seed == SEEDS[0]:
                page_path(lesson).write_text(page(lesson, results), "utf-8")
                for picture in Path(folder).glob("lesson*"):
                    shutil.copy(picture, PAGES)
    return failed


def notebook(lesson: Path) -> dict:
    """The lesson in Jupyter's format, with no results, and a last cell that runs the checker."""

    def relink(link: re.Match) -> str:
        text, target = link[1], Path(link[2])
        if target.suffix == ".png":
            return f"[{text}](diagrams/{target.name})"
        if target.suffix == ".py":
            return f"[{text}]({target.name})"
        return f"{text} (`{link[2].removeprefix('../').partition('#')[0]}` in tinyiborm's source)"

    exercises = re.findall(r"`(\w+)`", cells(lesson)[-1][1].partition("**Exercise")[2])
    marking = "import check\n\n# Save exercises.py, then run this cell again.\n"
    marking += f"check.report({json.dumps(exercises)[1:-1]})"
    written = []
    for number, (prose, text) in enumerate([*cells(lesson), (False, marking)]):
        if prose:
            cell = {"cell_type": "markdown", "source": re.sub(LINK, relink, text)}
        else:
            cell = {"cell_type": "code", "source": text, "outputs": [], "execution_count": None}
        written.append(cell | {"id": f"cell-{number}", "metadata": {}})
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    metadata = {"kernelspec": kernel, "language_info": {"name": "python"}}
    return {"cells": written, "metadata": metadata, "nbformat": 4, "nbformat_minor": 5}


def cases_as_numbers(cases: dict) -> str:
    """A cases.py that has the solutions' results, and none of their code."""
    with np.printoptions(threshold=sys.maxsize, floatmode="unique"):
        return (
            '"""The numbers that check.py tries your answers on. There is nothing to edit."""\n\n'
            "import numpy as np\nfrom numpy import array, inf, nan\n\n"
            f"STAND_INS = {{}}\nDIFFERENTIATED = {cases['DIFFERENTIATED']}\n"
            f"CASES = {cases['CASES']}\n"
        )


def learner_with_gaps(cases: dict) -> str:
    """A train.py: micro_iborm.py, where each function that is an exercise is the student's own."""
    source = (EXAMPLES / "micro_iborm.py").read_text("utf-8")
    functions = [node for node in ast.parse(source).body if isinstance(node, ast.FunctionDef)]
    gaps = [node for node in functions if node.name in cases["CASES"]]
    text = source[source.index("import numpy as np") : source.index("# ---- The proof")]
    for node in gaps:
        theirs = f"{node.name} = exercises.{node.name}"
        text = text.replace(ast.get_source_segment(source, node), theirs)
    return (
        '"""Trains three agents by IBORM, with your answers in exercises.py, then tests them.\n\n'
        "Equations and lines are numbered as in the paper, whose Algorithm 1 is `train` below.\n"
        f'"""\n\nimport check\nimport exercises\n{text}if __name__ == "__main__":\n'
        f"    check.require(*{[node.name for node in gaps]})\n"
        '    print(f"success on unseen tasks: {success_rate(train()):.1%}")\n'
    )


def handout(folder: Path) -> None:
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        sys.exit(f"{folder} is in use, and may hold someone's answers: choose a new folder")
    with mock.patch.object(sys, "path", [str(EXERCISES), *sys.path]):
        cases = runpy.run_path(str(EXERCISES / "cases.py"))
    (folder / "diagrams").mkdir(parents=True)
    for number, lesson in LESSONS.items():
        text = json.dumps(notebook(lesson), indent=1, ensure_ascii=False)
        (folder / f"{lesson.stem}.ipynb").write_text(text + "\n", "utf-8")
        shutil.copy(PAGES / f"diagram{number}.png", folder / "diagrams")
    for file in (EXERCISES / "exercises.py", EXERCISES / "check.py", EXAMPLES / "hunt.py"):
        shutil.copy(file, folder)
    shutil.copy(ROOT / "tools" / "handout.md", folder / "README.md")
    (folder / "cases.py").write_text(cases_as_numbers(cases), "utf-8")
    (folder / "train.py").write_text(learner_with_gaps(cases), "utf-8")
    print(f"Wrote {len(LESSONS)} notebooks and the exercises. Begin with {folder / 'README.md'}.")


def main(command: str = "", *arguments: str) -> None:
    if command == "handout" and len(arguments) == 1 and not arguments[0].startswith("-"):
        return handout(Path(arguments[0]))
    if command not in ("check", "pages", "prose") or set(arguments) - set(map(str, LESSONS)):
        sys.exit(__doc__)
    os.environ.pop("QUICK", None)
    chosen = [LESSONS[int(number)] for number in arguments or LESSONS]
    if command == "prose":
        for lesson in chosen:
            page_path(lesson).write_text(page(lesson, kept_results(lesson)), "utf-8")
    elif failed := [claim for lesson in chosen for claim in check(lesson, command == "pages")]:
        sys.exit("These claims fail:\n" + "\n".join(failed))
    else:
        print("Every claim holds on both seeds.")


if __name__ == "__main__":
    main(*sys.argv[1:])

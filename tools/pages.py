"""Runs the lessons, checks their claims, and writes their pages in docs/lessons."""

import ast
import contextlib
import io
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path
from unittest import mock

import matplotlib.pyplot as plt
from lessons import EXAMPLES, EXERCISES, LINK, PAGES, cells

sys.path.append(str(EXERCISES))

SEEDS = 0, 1
RESULTS = r"(?:\n\n```text\n.*?\n```)?(?:\n\n<[^\n]*)?(?:\n\n!\[[^\n]*\]\(lesson[^\n]*\))*"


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
        # Where a lesson uses the student's answers, its page shows what the solutions give.
        stack.enter_context(mock.patch("check.ANSWERS", EXERCISES / "solutions.py"))
        stack.enter_context(mock.patch.object(plt, "show", lambda: plt.close("all")))
        stack.callback(os.chdir, Path.cwd())
        os.chdir(folder)
        plt.switch_backend("agg")
        for code in (text for prose, text in cells(lesson) if not prose):
            before = set(folder.glob("lesson*"))
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                value = execute(code, lesson.name, scope)
            result = f"\n\n```text\n{printed.getvalue().rstrip()}\n```" if printed.tell() else ""
            is_table_of_scores = isinstance(value, dict) and hasattr(value, "_repr_html_")
            if is_table_of_scores:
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


def write_page(lesson: Path, results: list[str]) -> None:
    page_path(lesson).write_text(page(lesson, results), "utf-8", newline="\n")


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
                write_page(lesson, results)
                for picture in Path(folder).glob("lesson*"):
                    shutil.copy(picture, PAGES)
    return failed

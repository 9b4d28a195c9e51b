"""Runs the lessons at full size, checks their claims, and writes their pages in docs/lessons.

python tools/course.py check [NUMBER...]    run each on two seeds; fail if a claim does
python tools/course.py pages [NUMBER...]    the same, and write its page from the first seed
python tools/course.py prose [NUMBER...]    run nothing: renew a page's text, keep its results
"""

import contextlib
import io
import os
import re
import shutil
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import matplotlib.pyplot as plt

ROOT = Path(__file__).resolve().parents[1]
EXAMPLES, PAGES = ROOT / "examples", ROOT / "docs" / "lessons"
LESSONS = {int(path.name[:2]): path for path in sorted(EXAMPLES.glob("0*.py"))}
SEEDS = 0, 1
RESULTS = r"(?:\n\n```text\n.*?\n```)?(?:\n\n!\[[^\n]*\]\(lesson[^\n]*\))*"


def cells(lesson: Path) -> list[tuple[bool, str]]:
    """For each cell of the script: whether it is prose, and its text."""
    _, *parts = re.split(r"^# %%( \[markdown\])?\n", lesson.read_text("utf-8"), flags=re.M)
    return [
        (bool(prose), re.sub(r"^# ?", "", text, flags=re.M).strip() if prose else text.strip())
        for prose, text in zip(parts[::2], parts[1::2], strict=True)
    ]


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
            before = set(folder.glob("*.png"))
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                exec(compile(code, lesson.name, "exec"), scope)
            result = f"\n\n```text\n{printed.getvalue().rstrip()}\n```" if printed.tell() else ""
            for picture in sorted(set(folder.glob("*.png")) - before):
                result += f"\n\n![What the code above draws]({picture.name})"
            results.append(result)
    return scope["claims"], results


def page(lesson: Path, results: list[str]) -> str:
    def relink(link: re.Match) -> str:
        return f"]({Path(os.path.relpath(EXAMPLES / link[1], PAGES)).as_posix()})"

    remaining = iter(results)
    blocks = [
        re.sub(r"\]\(([^)]+)\)", relink, text)
        if prose
        else f"```python\n{text}\n```{next(remaining)}"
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
            start = time.monotonic()
            claims, results = run(lesson, seed, Path(folder))
            print(f"{lesson.name}, seed {seed}, {time.monotonic() - start:.0f} s", *results)
            failed += [f"{lesson.name}, seed {seed}: {c}" for c, held in claims.items() if not held]
            if write and seed == SEEDS[0]:
                page_path(lesson).write_text(page(lesson, results), "utf-8")
                for picture in Path(folder).glob("*.png"):
                    shutil.copy(picture, PAGES)
    return failed


if __name__ == "__main__":
    command, *numbers = sys.argv[1:] or [""]
    if command not in ("check", "pages", "prose") or set(numbers) - set(map(str, LESSONS)):
        sys.exit(__doc__)
    os.environ.pop("QUICK", None)
    chosen = [LESSONS[int(number)] for number in numbers or LESSONS]
    if command == "prose":
        for lesson in chosen:
            page_path(lesson).write_text(page(lesson, kept_results(lesson)), "utf-8")
    elif failed := [claim for lesson in chosen for claim in check(lesson, command == "pages")]:
        sys.exit("These claims fail:\n" + "\n".join(failed))
    else:
        print("Every claim holds on both seeds.")

"""Where the course's files are, and a lesson's script as cells."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
EXAMPLES, PAGES = ROOT / "examples", ROOT / "docs" / "lessons"
EXERCISES = EXAMPLES / "exercises"
LESSONS = {int(path.name[:2]): path for path in sorted(EXAMPLES.glob("[0-9]*.py"))}
LINK = r"\[([^\]]*)\]\(([^)]+)\)"


def cells(lesson: Path) -> list[tuple[bool, str]]:
    """For each cell of the script: whether it is prose, and its text."""
    _, *parts = re.split(r"^# %%( \[markdown\])?\n", lesson.read_text("utf-8"), flags=re.M)
    return [
        (bool(prose), re.sub(r"^# ?", "", text, flags=re.M).strip() if prose else text.strip())
        for prose, text in zip(parts[::2], parts[1::2], strict=True)
    ]


def exercises_of(lesson: Path) -> list[str]:
    """The exercises that a lesson sets at its end."""
    return re.findall(r"`(\w+)`", cells(lesson)[-1][1].partition("**Exercise")[2])

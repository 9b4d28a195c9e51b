"""The lecturer's commands. `python tools/course.py --help` lists them."""

import os
import re
import secrets
import sys
from pathlib import Path

import click
import pages
from contest import contest
from handout import write_handout
from lessons import LESSONS, exercises_of
from marking import mark_folder

lesson_numbers = click.argument("numbers", nargs=-1, type=click.IntRange(1, len(LESSONS)))


def chosen(numbers: tuple[int, ...]) -> list[Path]:
    return [LESSONS[number] for number in numbers or LESSONS]


def lessons_in(text: str) -> list[Path]:
    """From numbers and ranges, such as 1-5,7."""
    numbers: set[int] = set()
    for part in text.split(","):
        found = re.fullmatch(r"(\d+)(?:[-–](\d+))?", part.replace(" ", ""))
        first, last = (int(found[1]), int(found[2] or found[1])) if found else (0, 0)
        if not 1 <= first <= last <= len(LESSONS):
            sys.exit(f"--lessons takes numbers from 1 to {len(LESSONS)}, as in 1-5,7, not {text}")
        numbers.update(range(first, last + 1))
    return [LESSONS[number] for number in sorted(numbers)]


def check_claims(numbers: tuple[int, ...], write: bool) -> None:
    os.environ.pop("QUICK", None)
    if failed := [claim for lesson in chosen(numbers) for claim in pages.check(lesson, write)]:
        sys.exit("These claims fail:\n" + "\n".join(failed))
    print("Every claim holds on both seeds.")


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
def main() -> None:
    """Hand out the course, mark it, hold its contest, and check its lessons."""


main.add_command(contest)


@main.command()
@click.argument("folder", type=Path)
def handout(folder: Path) -> None:
    """Write what a student gets into a new folder."""
    write_handout(folder)


@main.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--out", required=True, type=click.Path(dir_okay=False, path_type=Path))
@click.option("--lessons", default=f"1-{len(LESSONS)}", help="Those to mark, as in 1-5,7. [all]")
@click.option("--seed", type=click.IntRange(0), help="It fixes the inputs. [a new one]")
@click.option("--seconds", type=click.FloatRange(0.1, 600), default=3, help="For each call. [3]")
def mark(folder: Path, out: Path, lessons: str, seed: int | None, seconds: float) -> None:
    """Mark a folder of submissions, into a .csv file with a row for each student.

    FOLDER is an unpacked export from Moodle or Canvas, or has a .py file, a folder or a zip file
    for each student. This is no sandbox: it runs their code with all your rights.
    """
    exercises = [name for lesson in lessons_in(lessons) for name in exercises_of(lesson)]
    mark_folder(folder, out, exercises, secrets.randbelow(10**9) if seed is None else seed, seconds)


@main.command()
@lesson_numbers
def check(numbers: tuple[int, ...]) -> None:
    """Run lessons on two seeds, and fail if a claim does."""
    check_claims(numbers, write=False)


@main.command("pages")
@lesson_numbers
def write_pages(numbers: tuple[int, ...]) -> None:
    """Check lessons, and write their pages from the first seed."""
    check_claims(numbers, write=True)


@main.command()
@lesson_numbers
def prose(numbers: tuple[int, ...]) -> None:
    """Renew the pages' text, and keep their results."""
    for lesson in chosen(numbers):
        pages.write_page(lesson, pages.kept_results(lesson))


if __name__ == "__main__":
    # Windows' own encoding for a file or a pipe has no γ, and lacks the letters of many names.
    sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        main()
    except OSError as error:
        sys.exit(f"{error.filename}: {error.strerror}")

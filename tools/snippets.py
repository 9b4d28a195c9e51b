"""Runs the examples of the manual. `python tools/snippets.py PAGE...` renews their output.

A page's `sh` and `python` blocks run in order, in one empty folder.
- A Python block that begins with a comment such as `# mine.py` is saved as that file.
- A `text` block that directly follows an example shows what the example prints.
- A block is left out if the line above it is a comment that begins with `<!-- not run`.
"""

import contextlib
import io
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tinyiborm.commands.main import main

ROOT = Path(__file__).parents[1]
EXAMPLE = re.compile(
    r"(?P<skip><!-- not run[^\n]*\n)?```(?P<language>sh|python)\n(?P<code>.*?)\n```\n"
    r"(?:\n```text\n(?P<output>.*?)\n```\n)?",
    re.S,
)


@contextlib.contextmanager
def in_an_empty_folder() -> Iterator[None]:
    """The modules that a page saves there are forgotten afterwards."""
    home = Path.cwd()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        sys.path.insert(0, folder)
        try:
            yield
        finally:
            os.chdir(home)
            sys.path.remove(folder)
            for file in Path(folder).glob("*.py"):
                sys.modules.pop(file.stem, None)


def run_command(line: str) -> None:
    program, *arguments = shlex.split(line, comments=True)
    if program == "tinyiborm":
        try:
            main.main(arguments, "tinyiborm")
        except SystemExit as end:
            if end.code:
                raise RuntimeError(f"this command failed: {line}") from end
    elif program == "python":
        script, *arguments = arguments
        path = script if Path(script).exists() else ROOT / script
        done = subprocess.run([sys.executable, path, *arguments], check=True, capture_output=True)
        print(done.stdout.decode(), end="")
    else:
        raise RuntimeError(f"mark this example as not run: {line}")


def run_example(language: str, code: str, scope: dict) -> str:
    """Returns what it printed, without the progress and notes that go to standard error."""
    printed = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)
    with contextlib.redirect_stdout(printed):
        if language == "sh":
            for line in code.replace("\\\n", " ").splitlines():
                run_command(line)
        elif name := re.match(r"# (\w+\.py)\n", code):
            Path(name[1]).write_text(code + "\n", "utf-8")
        else:
            exec(compile(code, "<example>", "exec"), scope)
    return printed.buffer.getvalue().decode().rstrip()


def with_new_output(text: str) -> str:
    """Runs a page's examples, and returns the page with what they printed."""
    scope = {"__name__": "__main__"}

    def renewed(example: re.Match) -> str:
        if example["skip"]:
            return example[0]
        output = run_example(example["language"], example["code"], scope)
        if example["output"] is None:
            return example[0]
        start, end = (place - example.start() for place in example.span("output"))
        return example[0][:start] + output + example[0][end:]

    with in_an_empty_folder():
        return EXAMPLE.sub(renewed, text)


if __name__ == "__main__":
    for page in map(Path, sys.argv[1:]):
        page.write_text(with_new_output(page.read_text("utf-8")), "utf-8", newline="\n")

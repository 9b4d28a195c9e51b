"""Finds each student in a folder of uploads, and the one file of hers that is to be judged."""

import re
import tempfile
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

# A course site puts the student's name and number before the name of each upload:
#   Moodle  Ada Byron_1815_assignsubmission_file_exercises.py, or a folder that is named so
#   Canvas  byronada_1815_90210_exercises.py, with _LATE after the name if the upload was late
MOODLE = re.compile(r"(.+?)_(\d+)_assignsubmission_[a-z]+_?")
CANVAS = re.compile(r"(.+?)(?:_LATE|_late)?_(\d+)_(?:\d+_|(?=(?:text|link)\.html$))")
USUAL_NAMES = "exercises", "entry.py", "config.json"  # A folder with one of these is a student's.
MOST_CHARACTERS = 400  # of a text that a student wrote, or that her code raised

Wanted = Callable[[Path], bool]  # whether a file could be the one to judge


class Submission(NamedTuple):
    student: str
    name: str  # the path of her file, or else of her upload, within the folder of uploads
    file: Path | None = None
    problem: str = ""  # "missing", "ambiguous" or "unreadable", if there is no file
    reason: str = ""


def short(text: str) -> str:
    """One printable line. A name from a zip file, or an error's text, may hold anything at all."""
    cut = text[:MOST_CHARACTERS] + " ..." * (len(text) > MOST_CHARACTERS)
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in " ".join(cut.split()))


def site_prefix(path: Path) -> re.Match | None:
    return MOODLE.match(path.name) or CANVAS.match(path.name)


def own_name(path: Path) -> str:
    """What the student called this upload."""
    return path.name[prefix.end() :] if (prefix := site_prefix(path)) else path.name


def student_of(upload: Path) -> str:
    if prefix := site_prefix(upload):
        return "_".join(prefix.groups())
    return upload.name if upload.is_dir() else upload.stem


def listed(folder: Path) -> list[Path]:
    """Without what programs leave behind: checkpoints, caches, and installed packages."""
    clutter = ".", "__MACOSX", "__pycache__", "site-packages"
    return sorted(path for path in folder.iterdir() if not path.name.startswith(clutter))


def uploads(folder: Path, out: Path) -> Iterator[Path]:
    """The files and folders that each belong to one student.

    A folder holds the class if a site has named several students in it, or if it stands alone.
    """
    paths = [path for path in listed(folder) if path.resolve() != out.resolve()]
    work = [path for path in paths if path.is_dir() or path.suffix.lower() in (".py", ".zip")]
    for path in paths:
        inside = listed(path) if path.is_dir() and not site_prefix(path) else []
        named_by_site = {student_of(each) for each in inside if site_prefix(each)}
        has_own_work = any(each.name.lower().startswith(USUAL_NAMES) for each in inside)
        if len(named_by_site) > 1 or (inside and work == [path] and not has_own_work):
            yield from uploads(path, out)
        else:
            yield path


def files_in(path: Path, name: str, scratch: Path | None) -> Iterator[tuple[str, Path]]:
    """Each file with its name. A zip file is unpacked in `scratch`, but not a zip file in it."""
    if scratch and path.suffix.lower() == ".zip" and path.is_file():
        with zipfile.ZipFile(path) as archive:
            archive.extractall(unpacked := Path(tempfile.mkdtemp(dir=scratch)))
        yield from files_in(unpacked, name, None)
    elif path.is_dir():
        for each in listed(path):
            yield from files_in(each, f"{name}/{each.name}", scratch)
    else:
        yield name, path


def choose(student: str, hers: dict[str, Path], is_wanted: Wanted, scratch: Path) -> Submission:
    """`hers` holds one student's uploads by name. Equal copies of a file count as one."""
    first, found = next(iter(hers)), {}
    try:
        files = dict(pair for name, path in hers.items() for pair in files_in(path, name, scratch))
        for name, file in files.items():
            # A Python file that is named after its student is her work, whatever it holds.
            is_hers = name in hers and not site_prefix(file) and file.suffix.lower() == ".py"
            if is_hers or is_wanted(file):
                found.setdefault(file.read_bytes(), Submission(student, short(name), file))
    except Exception as error:  # A damaged or locked zip file fails in many ways.
        return Submission(student, short(first), None, "unreadable", short(str(error)))
    if len(found) > 1:
        reason = "any of these could be meant: " + ", ".join(one.name for one in found.values())
        return Submission(student, short(first), None, "ambiguous", short(reason))
    reason = f"the file to judge isn't among those handed in: {', '.join(files) or 'none'}"
    missing = Submission(student, short(first), None, "missing", short(reason))
    return next(iter(found.values()), missing)


def submissions(folder: Path, out: Path, is_wanted: Wanted, scratch: Path) -> list[Submission]:
    """Exactly one for each student. The path `out` is passed over, if it lies in the folder."""
    by_student: dict[str, dict[str, Path]] = defaultdict(dict)
    for upload in uploads(folder, out):
        by_student[student_of(upload)][upload.relative_to(folder).as_posix()] = upload
    return [choose(short(name), hers, is_wanted, scratch) for name, hers in by_student.items()]

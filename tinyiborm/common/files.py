"""Files that are written whole or not at all, and a lock on a folder."""

import csv
import io
import json
import os
import sys
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from tinyiborm.common import Arrays, UserError


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Make any OSError name `path`. The error might otherwise name no file, or a temporary file."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error


def _stream(path: Path) -> Path | int | None:
    """Where to write if `path` can't be replaced. For an ordinary file, the result is None.

    A pipe, a device, and this process's standard output or error have to be written in place.
    """
    if not path.exists():
        return None
    for descriptor in (1, 2):
        with suppress(OSError):  # The stream may be closed.
            if os.path.samestat(os.fstat(descriptor), path.stat()):
                return os.dup(descriptor)  # A duplicate continues after what has been printed.
    return path if not path.is_file() or path.parent.resolve().match("/*/*/fd") else None


def _replace(draft: Path, path: Path) -> None:
    """Rename `draft` to `path`, and retry for a few seconds if that is refused.

    Windows refuses while another program, such as `eval` or a virus scanner, has `path` open.
    """
    for pause in (0.01, 0.1, 0.5, 1, 2):
        with suppress(PermissionError):
            return os.replace(draft, path)
        time.sleep(pause)
    return os.replace(draft, path)


@contextmanager
def replacing(path: Path) -> Iterator[io.BufferedWriter]:
    """Open a temporary file, which replaces `path` only when it has been written completely."""
    with naming(path):
        if (stream := _stream(path)) is not None:
            with open(stream, "wb" if isinstance(stream, int) else "ab") as file:
                yield file
            return
        path = path.resolve()  # If `path` is a link, its target is replaced, and the link stays.
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{zlib.crc32(os.fsencode(path.name)):x}.tmp")
        try:
            with open(draft, "wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            _replace(draft, path)
        finally:
            draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode())


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2) + "\n")


def write_csv(path: Path, rows: list[dict[str, Any]]) -> None:
    def cell(value: Any) -> Any:
        """A spreadsheet would run some texts as formulas. A leading quote prevents that."""
        formula = isinstance(value, str) and value.startswith(("=", "+", "-", "@"))
        return f"'{value}" if formula else f"{value:.6g}" if isinstance(value, float) else value

    text = io.StringIO()
    columns = dict.fromkeys(name for row in rows for name in row)
    writer = csv.DictWriter(text, columns, lineterminator="\n")
    writer.writerow({name: cell(name) for name in columns})
    writer.writerows({name: cell(value) for name, value in row.items()} for row in rows)
    write_text(path, text.getvalue())


def write_arrays(path: Path, arrays: Arrays) -> None:
    with replacing(path) as file:
        np.savez(file, **arrays)  # type: ignore[arg-type]


def read_arrays(path: Path, *only: str) -> Arrays:
    """Read the arrays of an .npz file. If names are given in `only`, read just those arrays."""
    with open(path, "rb") as file:
        try:
            arrays = np.lib.npyio.NpzFile(file)
            return {name: arrays[name] for name in arrays if name in only or not only}
        except (BadZipFile, EOFError, OSError, ValueError, zlib.error) as error:
            raise UserError(f"{path} is cut off, damaged, or not an .npz file of arrays") from error


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Lock a folder against other processes.

    The operating system frees the lock when this process ends, even if the process is killed.
    """
    with open(folder / ".lock", "ab") as file:
        try:
            if sys.platform == "win32":
                import msvcrt

                msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
            else:
                import fcntl

                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError) as error:
            raise UserError(f"another process is writing to {folder}") from error
        try:
            yield
        finally:
            # Closing the file isn't enough, because a forked child process would keep the lock.
            if sys.platform != "win32":
                fcntl.flock(file, fcntl.LOCK_UN)

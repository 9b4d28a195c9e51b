"""Test vectors on disk: as JSON if the file's name ends in .json, and otherwise as NumPy's .npz."""

import json
from pathlib import Path
from typing import Any

from tinyiborm.common import Arrays, UserError
from tinyiborm.common.files import read_arrays, write_arrays, write_text


def _is_json(path: Path) -> bool:
    return path.suffix.lower() == ".json"


def write_vectors(path: Path, vectors: Arrays) -> None:
    if not _is_json(path):
        return write_arrays(path, vectors)
    lines = []  # Each name gets one line, so that a search for it shows its whole array.
    for name, array in vectors.items():
        try:
            numbers = json.dumps(array.tolist(), allow_nan=False)
        except ValueError as error:
            raise UserError(f"{name} isn't finite, so JSON can't hold it: use .npz") from error
        lines.append(f"{json.dumps(name)}: {numbers}")
    write_text(path, "{\n" + ",\n".join(lines) + "\n}\n")


def read_vectors(path: Path) -> dict[str, Any]:
    """Each name's value, as an array or as nested lists."""
    if not _is_json(path):
        return read_arrays(path)
    try:
        vectors = json.loads(path.read_bytes())
    except ValueError as error:
        raise UserError(f"{path} is not valid JSON: {error}") from error
    if not isinstance(vectors, dict):
        raise UserError(f'{path} must hold one JSON object, with names such as "value/z"')
    return vectors

"""The few names that every layer shares."""

import importlib
from types import ModuleType
from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Arrays = dict[str, Array]


class UserError(ValueError):
    """A problem that the user can put right. The command line prints it without a traceback."""


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise UserError(f"this needs the optional {extra} extra: pip install {module}") from error

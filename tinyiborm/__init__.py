"""A small NumPy engine for IBORM and its baselines. api.py lists what it offers."""

import importlib
from typing import TYPE_CHECKING, Any

from tinyiborm.engine import process  # noqa: F401  (It has to act before NumPy loads.)
from tinyiborm.version import __version__ as __version__

if TYPE_CHECKING:
    from tinyiborm.api import *  # noqa: F403


def __getattr__(name: str) -> Any:
    """Names load on first use, so that the command can catch Ctrl-C from its start."""
    api = importlib.import_module("tinyiborm.api")
    if name == "pettingzoo":  # It needs an extra, so api.py leaves it out.
        return importlib.import_module("tinyiborm.pettingzoo")
    if name in globals():  # It is a subpackage, which api.py has just loaded.
        return globals()[name]
    if name in ("__all__", *api.__all__):
        return getattr(api, name)
    raise AttributeError(f"module 'tinyiborm' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __getattr__("__all__")

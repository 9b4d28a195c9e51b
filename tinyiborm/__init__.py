"""A small NumPy engine for IBORM and its baselines. api.py lists the public names."""

import importlib
from typing import TYPE_CHECKING, Any

from tinyiborm.engine import process  # noqa: F401  (This must run before NumPy is imported.)
from tinyiborm.version import __version__ as __version__

if TYPE_CHECKING:
    from tinyiborm.api import *  # noqa: F403


def __getattr__(name: str) -> Any:
    """Import a public name when it is first used.

    Importing everything takes time, and the command should catch Ctrl-C from its very start.
    """
    api = importlib.import_module("tinyiborm.api")
    if name == "pettingzoo":  # This module needs an optional extra, so api.py leaves it out.
        return importlib.import_module("tinyiborm.pettingzoo")
    if name in globals():  # The name is a subpackage, which api.py has just imported.
        return globals()[name]
    if name in ("__all__", *api.__all__):
        return getattr(api, name)
    raise AttributeError(f"module 'tinyiborm' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __getattr__("__all__")

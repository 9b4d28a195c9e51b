"""Finds the kind of task that --env names."""

from tinyiborm.adapters.kind import OutsideKind
from tinyiborm.envs.foraging.kind import ForagingKind
from tinyiborm.envs.games.kind import GameKind
from tinyiborm.envs.kind import Kind
from tinyiborm.envs.levers import LeversKind
from tinyiborm.envs.navigation.kind import NavigationKind

# The first kind that accepts a name is used. `OutsideKind` accepts any name, so it comes last.
KINDS: tuple[type[Kind], ...] = (NavigationKind, ForagingKind, LeversKind, GameKind, OutsideKind)
TASK_OPTIONS = {name: spec for kind in KINDS for name, spec in kind.settings().items()}


def find_kind(name: str) -> type[Kind]:
    return next(kind for kind in KINDS if kind.is_called(name))

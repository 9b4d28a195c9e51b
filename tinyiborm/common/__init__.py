"""What the engine shares with the rest: settings, files, intervals and importing by name."""

import re
from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Arrays = dict[str, Array]
Watch = Callable[[int, int, str], None]  # told how much is done, of how much, and of what

MAX_SEED = 2**32 - 1
# Separate random streams. Whatever the seeds, they never share an episode.
TRAINING, EVALUATION, CURVES, ACQUAINTANCES = 0, 1, 2, 3


class UserError(ValueError):
    """A problem that the user can put right. The command line prints it without a traceback.

    Its message names settings by their flags. Outside the command line, those read as keywords.
    """

    on_command_line = False

    def __str__(self) -> str:
        if self.on_command_line:
            return super().__str__()
        flag = r"(?<![^\s(])--([a-z][a-z\d-]*)"
        return re.sub(flag, lambda found: f"`{found[1].replace('-', '_')}`", super().__str__())

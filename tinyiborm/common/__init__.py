"""What the engine and the laboratory both use: settings, files, intervals and imports."""

import re
from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Arrays = dict[str, Array]
Watch = Callable[[int, int, str], None]  # reports progress: watch(done, total, unit)

MAX_SEED = 2**32 - 1
# One of these numbers is mixed into each seed, so that every purpose has its own random numbers.
# Training and testing therefore never share an episode, whatever their seeds.
TRAINING, EVALUATION, CURVES, ACQUAINTANCES = 0, 1, 2, 3


class UserError(ValueError):
    """A problem that the user can put right. The command line prints it without a traceback.

    On the command line, the message names a setting by its flag, such as --learning-rate. In
    Python, the message names the keyword instead, such as `learning_rate`.
    """

    on_command_line = False

    def __str__(self) -> str:
        if self.on_command_line:
            return super().__str__()
        flag = r"(?<![^\s(])--([a-z][a-z\d-]*)"
        return re.sub(flag, lambda found: f"`{found[1].replace('-', '_')}`", super().__str__())

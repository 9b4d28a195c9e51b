"""What every layer shares: these few names, and settings, files, intervals and imports."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Arrays = dict[str, Array]

MAX_SEED = 2**32 - 1
TRAINING, EVALUATION = 0, 1  # random streams: whatever the seeds, the two never share a task


class UserError(ValueError):
    """A problem that the user can put right. The command line prints it without a traceback."""

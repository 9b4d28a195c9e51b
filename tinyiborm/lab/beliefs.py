"""What a trained agent believes that its teammates have just done."""

from collections.abc import Callable
from typing import Any

from tinyiborm.common import Array
from tinyiborm.engine.ops import softmax


def beliefs_of(player: Any) -> Callable[[], Array] | None:
    """A function that returns the player's current beliefs, or None if the player has none.

    A belief is a probability for each action that a teammate may just have taken. The array has the
    shape (episodes, learners, teammates, actions).
    """
    if hasattr(player, "beliefs"):
        return lambda: player.beliefs(player.task)
    reader: Any = getattr(player, "reader", None)
    if not hasattr(reader, "classify"):
        return None

    def classified() -> Array:
        z = reader.encode(player.params, player.task.observe().behaviour)
        return softmax(reader.classify(player.params, z))

    return classified

"""Environments with action masks and tuple spaces. They need the `pettingzoo` extra."""

import numpy as np
from gymnasium.spaces import Discrete, Tuple

from tests.shared.scripted import Once


def number(action):
    """An action's parts, as the digits of a number."""
    return int("".join(str(int(digit)) for digit in np.hstack([*np.atleast_1d(action)])))


class Guarded(Once):
    mask, pay = [False, True], staticmethod(number)

    def action_masks(self):
        return self.mask


class Pair(Once):
    observation_space, action_space = Tuple([Discrete(2)] * 2), Tuple([Discrete(2), Discrete(3)])
    seen, pay = (0, 1), staticmethod(number)

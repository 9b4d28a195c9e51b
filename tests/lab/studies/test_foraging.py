from types import SimpleNamespace

import numpy as np
import pytest
from conftest import build, make_task

from tinyiborm.lab.studies import foraging


def test_repeats_are_counted_for_each_agent():
    def policy(task):
        """One waits, and the other turns every step. Neither loads, so all episodes are whole."""
        return np.tile([0, task.time % 2], (len(task.foods), 1))

    player = SimpleNamespace(task=make_task(foraging.MAIN), policy=policy)
    assert foraging.repeat_rate(player, 3) == 0.5


@pytest.mark.parametrize("variant, known", [("MoveOnly", [0, 1]), ("AllButMove", range(2, 25))])
def test_each_variant_sees_its_own_part_of_behaviour_alone(variant, known):
    method = build(f"{foraging.__name__}:{variant}", env=foraging.MAIN)
    behaviour = np.eye(26, 25, dtype="f")[:, None]  # Each row but the last has one feature.
    codes = method.encode(method.params, behaviour)
    assert np.flatnonzero((codes != codes[-1]).any((1, 2))).tolist() == list(known)

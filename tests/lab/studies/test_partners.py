import numpy as np
import pytest

from tinyiborm.envs.navigation.kind import NavigationKind
from tinyiborm.lab.studies import reading


@pytest.mark.parametrize("agents, badges", [(2, 0), (7, 0), (4, 3)])
def test_the_script_for_strangers_finds_the_hidden_free_target_after_one_step(agents, badges, rng):
    task = NavigationKind(agents=agents, strangers=True, badges=badges).make()
    task.reset(rng, 200)
    free = task.of_learners(task.hidden)
    for _ in range(20):  # By then, most strangers have arrived and stand still.
        task.step(reading.free_target(task.observe()))
        assert np.mean(reading.free_target(task.observe()) == free) > 0.98

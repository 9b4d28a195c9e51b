import numpy as np
import pytest
from conftest import build

from tinyiborm.envs.protocol import Rollout, stack
from tinyiborm.methods.exploration import drifting_noise, repeating

pytest.importorskip("pettingzoo")

import toys

from tests.shared.restarts import raw_rollout


def test_a_repeated_action_is_never_a_forbidden_one():
    method, rollout = raw_rollout(toys.Relay(), 200)  # It checks each action against its mask.
    rows = stack(list(rollout.transitions(repeating(method.act, lambda: 1, rollout, method.rng))))
    assert set(rows["action"]) == {0, 1, 2, 3}


def test_correlated_noise_has_unit_variance_and_the_given_autocorrelation(rng):
    task = build("ddpg", toys.Dial()).task
    task.reset(rng, 50)
    draw = drifting_noise(Rollout(task, 50), rng)
    noise = np.array([draw(0.8) for _ in range(400)])
    assert noise.var() == pytest.approx(1, abs=0.06)
    assert (noise[1:] * noise[:-1]).mean() / noise.var() == pytest.approx(0.8, abs=0.02)

import sys

import numpy as np
import pytest
from conftest import build

from tinyiborm.methods.actor_critic.a3c import Worker
from tinyiborm.methods.actor_critic.workers import SharedArrays

pytest.importorskip("pettingzoo")

import toys


def test_a3c_workers_never_see_a_negative_mean_square():
    """Its root would be NaN. We look at shared memory between every two lines of an update."""
    parent = build("a3c", env="CartPole-v1")
    adam, lowest = parent.optimizer, []
    shared = [SharedArrays(part) for part in (parent.params, adam.m, adam.v)]
    worker, squares = Worker(parent.config, parent.task, shared), shared[2].views()

    def look(*_):
        lowest.append(min(square.min() for square in squares.values()))
        return look

    tracer = sys.gettrace()
    sys.settrace(look)
    worker.apply({name: np.ones_like(value) for name, value in parent.params.items()}, 0.1)
    sys.settrace(tracer)
    assert min(lowest) == 0 and lowest[-1] == pytest.approx(1 - adam.beta2, rel=1e-3)


def test_a_worker_reports_in_the_middle_of_a_long_episode(monkeypatch):
    method = build("a3c", toys.Endless(), steps=3000, time_limit=10**6, workers=1, side_by_side=1)
    saved = []
    method.offer_checkpoint = lambda: saved.append(method.done)
    assert len(list(method.train())) == 1
    assert saved == list(range(448, 3000, 448))  # Seven updates of 64 steps fill a report.

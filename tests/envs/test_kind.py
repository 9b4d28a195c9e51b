from dataclasses import dataclass

from conftest import build

import tinyiborm
from tests.shared.memory import QUICK, Recall, returns_in_own_loop
from tinyiborm.envs.kind import Kind
from tinyiborm.lab import kinds
from tinyiborm.methods import METHODS
from tinyiborm.methods.dqn import Dqn, DqnConfig


def test_a_new_kind_needs_only_a_name_and_make_and_a_new_config_gets_a_default_length(
    tmp_path, monkeypatch
):
    class RecallKind(Kind):
        name = "recall"

        def make(self, needs=None):
            return Recall()

    @dataclass
    class Mine(DqnConfig):
        gamma: float = 0.5

    monkeypatch.setattr(kinds, "KINDS", (RecallKind, *kinds.KINDS))
    monkeypatch.setitem(METHODS, "mine", type("Mine", (Dqn,), {"config_type": Mine}))
    config = build("mine", env="recall").config
    assert (config.steps, config.gamma, config.epsilon) == (100_000, 0.5, DqnConfig().epsilon)
    assert build("mine").config.gamma == 0.5 and Mine.settings()["gamma"].allowed == (0, 1)
    run = tinyiborm.train("dqn", tmp_path, env="recall", history=2, **QUICK)
    assert tinyiborm.evaluate(run)["mean_return"] == 1
    assert returns_in_own_loop(tinyiborm.policy(run), Recall()) == 1

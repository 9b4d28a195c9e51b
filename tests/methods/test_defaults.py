from dataclasses import dataclass

import numpy as np
import pytest
from conftest import build, needs_extras

import tinyiborm
from tinyiborm.lab.plans import Plan
from tinyiborm.methods import METHODS
from tinyiborm.methods.base import setting
from tinyiborm.methods.smadqn import Dqn, SmadqnConfig


@needs_extras
@pytest.mark.parametrize(
    "task, limit",
    [
        ({"env": "CartPole-v1"}, 500),
        ({"env": "CartPole-v1", "time_limit": 100}, 100),
        ({"env": "toys:Echo"}, 1000),
        ({"env": "toys:Endless", "time_limit": 3000}, 3000),
        ({"env": "tests.shared.cues:Hour"}, 60),
        ({"env": "toys:Relay"}, 50),
    ],
)
def test_the_discount_follows_from_the_time_limit(task, limit):
    config = build("ppo", **task).config
    assert config.gamma == pytest.approx(min(1 - 3 / limit, 0.995))


@needs_extras
def test_large_observations_get_updates_that_fit_in_memory():
    import toys

    class Screen(toys.Endless):
        def observe(self):
            return np.zeros((len(self.cues), 2, 20_000), np.float32), super().observe()[1]

    plain, central = (
        Plan.make("ppo", Screen(), central_critic=c, time_limit=1) for c in (False, True)
    )
    assert 2 * 4 * 2 * 60_000 * plain.config.update_every <= 100e6
    assert 1 < central.config.update_every <= plain.config.update_every / 3


@needs_extras
def test_on_foraging_ppo_has_a_longer_history_with_partners_and_with_limited_sight():
    assert build("ppo", env="foraging-5x5-2p-1f").config.history == 1
    assert build("ppo", env="foraging-5x5-2p-1f", partners=["top"]).config.history == 3
    assert build("ppo", env="foraging-2s-5x5-2p-1f").config.history == 3


def test_the_fast_preset_explores_and_flags_override_it():
    """Without exploration, some seeds stop trying one target, and so never succeed."""
    for agents in range(2, 9):
        method = build("dqn", agents=agents, preset="fast", steps=9, gamma=0.9)
        assert method.config.epsilon > 0 and (method.total, method.config.gamma) == (9, 0.9)


@needs_extras
def test_a_default_in_the_users_config_overrides_the_tasks_default(monkeypatch):
    from toys import Cue

    @dataclass
    class Config(SmadqnConfig):
        gamma: float = setting(0.5, "Mine.", 0, 1)
        plain: int = 4

    monkeypatch.setitem(METHODS, "mine", type("Mine", (Dqn,), {"config_type": Config}))
    config = build("mine", Cue(), plain=7).config
    assert (config.gamma, config.plain, config.hindsight) == (0.5, 7, False)


@needs_extras
def test_n_step_is_one_with_hindsight_and_on_built_in_tasks():
    import toys

    assert build("smadqn", toys.Cue(), hindsight=True).config.n_step == 1
    assert build("dqn", env="levers").config.n_step == 1 < build("dqn", toys.Cue()).config.n_step
    with pytest.raises(tinyiborm.UserError, match="n_step"):
        build("smadqn", n_step=2)

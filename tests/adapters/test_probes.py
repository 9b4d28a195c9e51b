import numpy as np
import pytest
from conftest import make_task

from tinyiborm.envs.protocol import Rollout
from tinyiborm.lab.report import describe

pytest.importorskip("pettingzoo")

from tests.shared.scripted import Once, scored


class Dealer(Once):
    """Pays the number of the episode, which no seed can change."""

    dealt = 0

    def pay(self, action):
        self.dealt += 1
        return self.dealt


def test_unseedable_episodes_are_not_duplicated_and_eval_says_so(tmp_path):
    scores = scored(Dealer(), tmp_path)
    low, high = scores["return_interval"]
    assert (high - low) / 2 == pytest.approx(1.984 * np.arange(100).std(ddof=1) / 10, 1e-3)
    assert "seed doesn't fully determine" in describe("run", scores)


class Maze(Once):
    def __init__(self, draw):
        self.seen = np.float32([np.random.random() if draw else np.random.default_rng().random()])


@pytest.mark.parametrize("draw_globally", [True, False])
def test_random_draws_in_a_constructor_are_seeded_or_detected(draw_globally):
    task = make_task("tests.adapters.test_probes:Maze", env_arg={"draw": draw_globally})
    assert task.repeatable == draw_globally


def test_lbforaging_is_reported_as_unrepeatable_and_gets_its_own_keywords():
    pytest.importorskip("lbforaging")
    task = make_task("lbforaging:Foraging-8x8-2p-2f-coop-v3", env_arg="max_episode_steps=70")
    assert not task.repeatable and not task.competes
    task.reset(np.random.default_rng(0), 1)
    assert Rollout(task, 1).finish(lambda _: np.zeros((1, 2), int)).steps == 70

import numpy as np
import pytest
from conftest import build, cli, refused

import tinyiborm
from tests.shared.partners import Tug, ones, zeros
from tinyiborm import Observation
from tinyiborm.lab.report import describe


def test_eval_reports_the_seats_return_with_each_partner_and_their_mean(tmp_path):
    settings = {"steps": 1500, "update_every": 4, "hidden1": 8, "hidden2": 8, "learning_rate": 0.01}
    tinyiborm.train("dqn", tmp_path, task=Tug(), partners=[zeros], **settings)
    scores = tinyiborm.evaluate(tmp_path, task=Tug(), partners=[zeros, ones])
    found = {name: (each["own_return"], each["seen"]) for name, each in scores["partners"].items()}
    assert found == {"zeros()": (2, True), "ones()": (-8, False)} and scores["own_return"] == -3
    assert "with ones() (unseen)" in describe("dqn", scores)
    assert "with zeros() (a training partner)" in scores._repr_html_()
    with pytest.raises(tinyiborm.UserError, match=r"zeros\(\).*again"):
        tinyiborm.evaluate(tmp_path, task=Tug())
    actions = tinyiborm.policy(tmp_path, Tug())(Observation(np.eye(3)[None], None))
    assert actions.tolist() == [[2, 2, 2]]


@pytest.mark.parametrize("env, usual", [("navigation", 2000), ("foraging-5x5-2p-1f", 1000)])
def test_many_partners_share_a_limited_total_of_test_episodes(env, usual, monkeypatch):
    monkeypatch.setattr("tinyiborm.lab.evaluation.FULL_TESTS", 1)
    pool = ["nearest", "rank" if env == "navigation" else "top"]
    assert tinyiborm.evaluate("nearest", env=env, partners=pool[:1])["episodes"] == usual
    assert tinyiborm.evaluate("nearest", env=env, partners=pool)["episodes"] == usual / 2
    assert tinyiborm.evaluate("nearest", 30, env=env, partners=pool)["episodes"] == 30


def test_each_seats_return_is_the_learners_and_a_seat_can_be_fixed(tmp_path):
    class Uneven(Tug):
        agent_names = ["left", "middle", "right"]

        def step(self, actions):
            return super().step(actions)._replace(rewards=actions * [1, 10, 100])

    scores = tinyiborm.evaluate(ones, 60, task=Uneven(), partners=[zeros])
    assert scores["agent_returns"] == {"left": 1, "middle": 10, "right": 100}
    assert "as middle" in describe("ones", scores)
    for seat in ("middle", 1):
        fixed = tinyiborm.evaluate(ones, 9, task=Uneven(), partners=[zeros], seat=seat)
        assert fixed["agent_returns"] == {"middle": 10} and fixed["own_return"] == 10
    method = build("dqn", Uneven(), partners=[zeros], seat=2, steps=50, warmup=600)
    list(method.train())
    assert set(method.replay.rows(np.arange(50))["own"].argmax(1)) == {2}
    run = tinyiborm.train("dqn", tmp_path, task=Uneven(), partners=[zeros], seat="right", steps=9)
    assert [*tinyiborm.evaluate(run, 9, task=Uneven(), partners=[ones])["agent_returns"]] == [
        "right"
    ]
    rows = tinyiborm.crossplay([run, ones], task=Uneven(), episodes=9)
    assert rows[-1]["score"] == 100
    with pytest.raises(tinyiborm.UserError, match="left, middle, right, or a number from 0 to 2"):
        build("dqn", Uneven(), partners=[zeros], seat=3)
    assert "add --partners" in refused("train", "--seat", 0, "--out", tmp_path / "alone")


def test_test_episodes_is_the_default_of_eval(tmp_path):
    printed = cli("train", "--episodes", 1, "--test-episodes", 7, "--out", tmp_path).stdout
    assert (
        printed.startswith("7 test episodes") and tinyiborm.evaluate(tmp_path, 3)["episodes"] == 3
    )

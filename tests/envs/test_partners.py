import numpy as np
import pytest
from conftest import build

import tinyiborm
from tests.shared.partners import FORAGING, Tug, always, ones, zeros
from tinyiborm import Observation, Step
from tinyiborm.envs.protocol import Rollout


def test_the_learner_takes_every_seat_in_turn_and_learns_from_its_own_alone():
    method = build("dqn", Tug(), partners=[zeros, ones], steps=600, warmup=600, reward_scale=1.0)
    list(method.train())
    rows = method.replay.rows(np.arange(600))
    assert len(method.replay) == 600 and np.bincount(rows["own"].argmax(1)).min() > 160
    rewards = rows["reward"] * method.task.reward_unit
    theirs = np.round((rows["action"] - rewards) / 10, 3)
    assert set(theirs) == {0, 1} and theirs.mean() == pytest.approx(0.5, abs=0.07)


def test_only_the_learners_seat_acts_and_bootstraps(rng):
    seating = build("dqn", env=FORAGING, partners="top").task.seating
    seating.reset(rng, 20)
    joint = next(Rollout(seating, 20).joint_transitions(lambda _: np.zeros((20, 2), int)))
    mine = np.eye(2, dtype=bool)[seating.seats]
    assert (joint["acting"] == mine).all()
    assert (joint["continues"] == mine & ~joint["over"]).all()  # The food may be gone at once.


def test_a_training_rollout_samples_a_few_of_a_large_pool_and_a_test_samples_from_all(
    rng, tmp_path
):
    pool = [always(action % 3, tag=action) for action in range(20)]
    seating, met = build("dqn", Tug(), partners=pool).task.seating, []
    for _ in range(200):
        seating.reset(rng, 40)
        met.append(seating.drawn)
    assert max(len(set(drawn)) for drawn in met) == 8
    assert np.bincount(np.concatenate(met)) == pytest.approx(400, rel=0.35)
    seating.most_at_once = None
    seating.reset(rng, 400)
    assert len(set(seating.drawn)) == 20


def test_a_partner_must_obey_the_mask_in_the_seats_that_it_plays():
    class Masked(Tug):
        masked = True  # Each agent may take only the action of its own number.

    for players in ((ones, [zeros]), (zeros, None)):
        with pytest.raises(tinyiborm.UserError, match=r"partner zeros\(\).*action 0.*mask forbids"):
            tinyiborm.evaluate(
                players[0], 9, task=Masked(), partners=players[1], seat=players[1] and 1
            )
    with pytest.raises(tinyiborm.UserError, match="mask forbids"):
        build("dqn", Masked(), partners=[zeros])

    def all_but_the_middle(seen):
        return zeros(seen) + [0, 0, 2]

    scores = tinyiborm.evaluate(ones, 9, task=Masked(), partners=[all_but_the_middle], seat=1)
    assert scores["own_return"] == 1 - 20


class Dials(Tug):
    """Two agents each set a dial. The left one is to match the right one, which is to avoid it."""

    actions, continuous, agent_names = 1, True, ["left", "right"]

    def __init__(self, stake=1):
        self.stake = stake

    def observe(self):
        return Observation(np.tile(np.eye(2), (self.episodes, 1, 1)), None)

    def step(self, actions):
        over, gap = np.ones(len(actions), bool), np.abs(actions[:, 0] - actions[:, 1])
        return Step(self.stake * gap * [-1, 1], None, over, ~over)


def half(seen):
    return np.full((*seen.own.shape[:2], 1), 0.5)


def test_ppo_learns_continuous_actions_in_its_seat_among_partners(tmp_path):
    task = {"env": "tests.envs.test_partners:Dials", "env_arg": {"stake": 10}}
    brief = task | {"steps": 10_000, "update_every": 200, "learning_rate": 0.01, "hidden1": 8}

    def own_return(player, **company):
        return tinyiborm.evaluate(player, 4, env=task["env"], **company)["own_return"]

    told = []
    left = tinyiborm.train(
        "ppo", tmp_path / "left", partners=[half], seat="left", tell=told.append, **brief
    )
    assert told[0].splitlines()[2:] == ["Each agent learns from its own reward."]
    assert own_return(left, partners=[half]) > -1  # Its first action, 0, would earn -5.
    right = tinyiborm.train("ppo", tmp_path / "right", partners=[left, half], seat=1, **brief)
    found = tinyiborm.evaluate(right, 4, partners=[left, half])["partners"]
    assert all(each["seen"] and each["own_return"] > 12 for each in found.values())  # At most 15.
    # The game is zero-sum, and a run sets the stake also where it is the partner of her own code.
    against_half = found["half()"]["own_return"]
    assert own_return(half, partners=[right], seat="left") == pytest.approx(-against_half)
    rows = tinyiborm.crossplay([left, right, half], episodes=4, seat="right")
    (row,) = (r for r in rows if (r["learner"], r["partner"]) == ("right", "half()"))
    assert row["score"] == pytest.approx(against_half) and row["pairing"] == "training partners"
    with pytest.raises(tinyiborm.UserError, match=r"zeros\(\).*numbers from -1 to 1"):
        own_return(left, partners=[zeros])

import json

import numpy as np
import pytest
from conftest import cli, refused

import tinyiborm
from tinyiborm import UserError
from tinyiborm.adapters.kind import HandedKind
from tinyiborm.envs.protocol import Rollout

pytest.importorskip("pettingzoo")

from gymnasium import wrappers
from gymnasium.spaces import Box, Discrete, Tuple
from pettingzoo import AECEnv

from tests.shared.scripted import BLANK, Once, Script, played
from tests.shared.spaces import Guarded, Pair
from tests.shared.turns import Tally


def as_format_4(run):
    record = json.loads((run / "config.json").read_text())
    del record["settings"]["agents"]
    record["settings"]["masks"] = True
    (run / "config.json").write_text(json.dumps(record | {"format": 4}))
    return run


@pytest.mark.parametrize(
    "says, agents, learners",
    [
        ({}, 2, 2),
        ({}, 1, 1),
        ({"n_agents": 2}, None, 2),
        ({"n_agents": 1}, None, 1),
        ({"n_agents": 2}, 1, 1),
        ({"pay": list}, None, 2),
        ({"observation_space": Discrete(2), "seen": 0}, None, 1),
    ],
)
def test_tuple_spaces_are_a_team_only_if_that_is_declared(says, agents, learners):
    rewards = played(wrappers.TimeLimit(Pair(**says), 5), 60, agents=agents)[0].rewards
    assert rewards.shape[1] == learners
    assert set(rewards.sum(1)) == ({0, 1, 2, 3} if "pay" in says else {0, 1, 2, 10, 11, 12})


@pytest.mark.parametrize(
    "says, agents, cause",
    [
        ({}, None, "add .*agents.? 2 if .* or .*agents.? 1 if"),
        ({"pay": lambda _: np.ones(1)}, None, "agents.? 2 if"),
        ({"observation_space": Tuple([Discrete(2)] * 3)}, None, r"add \W*agents.? 1 if"),
        ({}, 3, "3 agents need Tuple spaces with 3 entries"),
        ({"n_agents": 2, "observation_space": Discrete(2)}, None, "2 agents need"),
    ],
)
def test_ambiguous_tuple_spaces_are_refused_with_a_question(says, agents, cause):
    with pytest.raises(UserError, match=cause):
        played(Pair(**says), agents=agents)


def test_one_agent_may_have_a_tuple_of_boxes(rng):
    boxes = Tuple([Box(0, 1, (2,)), Box(10, 20, (1,))])
    task = HandedKind(Once(action_space=boxes, pay=lambda a: a[0] @ [100, 1000] + a[1][0])).make()
    task.reset(rng, 1)
    assert task.step(np.float32([[[1, -1, 0]]])).rewards == 115


def stay(seen):
    return np.zeros(seen.own.shape[:2], int)


def test_the_agents_option_reaches_every_command(tmp_path):
    task = ["--env", "tests.shared.spaces:Pair", "--agents", 2]
    sweep = cli(
        "sweep", "--algo", "dqn", *task, "--seed", 0, "--steps", 10, "--jobs", 1, "--out", tmp_path
    )
    assert sweep.exit_code == 0, sweep.output
    (run,) = (path.parent for path in tmp_path.glob("*/config.json"))
    assert tinyiborm.evaluate(run, task=Pair())["learners"] == 2
    assert cli("eval", "tests.adapters.test_apis:stay", *task).exit_code == 0
    assert (
        cli(
            "crossplay", run, "tests.adapters.test_apis:stay", "--out", tmp_path / "pairs"
        ).exit_code
        == 0
    )
    assert "--agents" in refused("eval", run, "--agents", 3)


@pytest.mark.parametrize("env, then", [(Pair(), {"agents": 2}), (Guarded(), {"masks": False})])
def test_a_run_of_format_4_sees_its_task_as_it_did_in_training(env, then, tmp_path):
    run = tinyiborm.train("dqn", tmp_path, task=env, steps=10, **then)
    scores = tinyiborm.evaluate(run, task=env)
    assert tinyiborm.evaluate(as_format_4(run), task=env)["baselines"] == scores["baselines"]


class Turns(AECEnv):
    """`a` names a number, and then `b` does. Each is paid the other's."""

    metadata, render_mode, possible_agents = {}, None, ["a", "b"]
    observation_space, action_space = Script.observation_space, Script.action_space

    def observe(self, agent):
        return BLANK

    def reset(self, seed=None, options=None):
        self.agents, self.agent_selection, self.infos = ["a", "b"], "a", {"a": {}, "b": {}}
        for name in ("rewards", "_cumulative_rewards", "terminations", "truncations"):
            setattr(self, name, dict.fromkeys("ab", False))

    def step(self, action):
        mover = self.agent_selection
        if self.terminations[mover]:
            return self._was_dead_step(action)
        self.agent_selection = "b" if mover == "a" else "a"
        self.rewards = {mover: 0, self.agent_selection: action}
        self.terminations = dict.fromkeys("ab", mover == "b")


def test_in_a_turn_based_game_only_the_movers_action_counts():
    task = HandedKind(Turns()).make()
    task.reset(np.random.default_rng(0), 1)
    rollout = Rollout(task, 1).finish(lambda _: np.array([[1, 0]]))
    assert rollout.returns.tolist() == [[0, 1]] and rollout.steps == 2


def test_in_a_turn_based_game_only_played_moves_are_recorded_with_their_rewards():
    first, second = played(Turns())
    assert [first.acting.tolist(), second.acting.tolist()] == [[[True, False]], [[False, True]]]
    assert first.teammate_actions[0, 0] == second.teammate_actions[0, 1] == -1
    task = HandedKind(Turns()).make()
    task.reset(np.random.default_rng(0), 1)
    (rows,) = Rollout(task, 1).transitions(lambda _: np.array([[0, 1]]), gamma=0.5)
    assert rows["action"].tolist() == [0, 1] and rows["reward"].tolist() == [0.5, 0]
    assert rows["teammate_actions"].tolist() == [[1], [-1]] and not rows["continues"].any()


def test_max_cycles_counts_rounds(rng):
    class Long(Tally):
        max_cycles = 600

    task = HandedKind(Long("ab" * 600)).make()
    task.reset(rng, 1)
    assert Rollout(task, 1).finish(lambda _: np.zeros((1, 2), int)).steps == 1200
    assert not task.cut_off

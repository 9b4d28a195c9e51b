"""On environments as people really write them, a score is right, or the task is refused."""

import logging
import pickle
import random
from collections import OrderedDict
from contextlib import nullcontext

import numpy as np
import pytest
from conftest import assert_same_run, build

import tinyiborm
from tinyiborm import UserError
from tinyiborm.adapters.kind import HandedKind
from tinyiborm.envs.protocol import Rollout
from tinyiborm.envs.returns import random_policy, score_returns
from tinyiborm.lab.kinds import make_task
from tinyiborm.lab.report import describe
from tinyiborm.lab.runs import Run

pytest.importorskip("pettingzoo")
import gymnasium as gym  # noqa: E402
from gymnasium import spaces  # noqa: E402
from pettingzoo import AECEnv, ParallelEnv  # noqa: E402

BLANK = np.zeros(1, np.float32)


class Once(gym.Env):
    """One step, whose reward and info are given."""

    observation_space, action_space = spaces.Box(0, 1, (1,)), spaces.Discrete(2)
    seen, info = BLANK, {}

    def __init__(self, **changes):
        vars(self).update(changes)

    def pay(self, action):
        return 0.0

    def reset(self, seed=None, options=None):
        return self.seen, {}

    def step(self, action):
        return self.seen, self.pay(action), True, False, self.info


class Script(ParallelEnv):
    """`cast` says who is in `agents` at each step. A capital letter is truncated on its step, and
    the others are terminated when they leave, unless they go `quietly`."""

    possible_agents = ["a", "b"]

    def __init__(self, *cast, pay=lambda actions: {}, infos=None, quietly=False):
        self.cast, self.pay, self.said, self.quietly = [*cast, ""], pay, infos or {}, quietly

    def observation_space(self, agent):
        return spaces.Box(0, 1, (1,))

    def action_space(self, agent):
        return spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        self.time, self.agents = 0, list(self.cast[0].lower())
        return dict.fromkeys(self.agents, BLANK), {}

    def step(self, actions):
        assert sorted(actions) == self.agents
        were, self.time = self.cast[self.time], self.time + 1
        self.agents = list(self.cast[self.time].lower())
        who = {*actions, *self.agents}
        return (
            dict.fromkeys(who, BLANK),
            dict.fromkeys(who, 0.0) | self.pay(actions),
            {a: a in were and a not in self.agents and not self.quietly for a in who},
            {a: a.upper() in were for a in who},
            {a: self.said.get(a, {}) for a in who if a not in self.agents},
        )


def played(env, episodes=1, seed=0, **options):
    """The steps of some random episodes."""
    task, rng = HandedKind(env, **options).make(), np.random.default_rng(seed)
    task.reset(rng, episodes)
    return [step for _, step in Rollout(task, episodes).play(random_policy(rng))]


def scored(env, folder, algo="dqn", steps=20, **settings):
    run = tinyiborm.train(algo, folder, task=env, steps=steps, **settings)
    return tinyiborm.evaluate(run, task=env)


class Lottery(Once):
    """Pays a uniform draw, from a generator that pays no heed to the seed."""

    def __init__(self, source):
        self.source = source
        self.parts = {
            "generator": [np.random.default_rng(0)],
            "legacy": [np.random.RandomState()],
            "python": [random.Random(0)],
        }

    def pay(self, action):
        shared = {"numpy's": np.random, "python's": random, "gymnasium's": self.np_random}
        return (shared.get(self.source) or self.parts[self.source][0]).random()


@pytest.mark.parametrize(
    "source", ["generator", "legacy", "python", "numpy's", "python's", "gymnasium's"]
)
def test_the_seed_decides_every_generator_and_leaves_the_users_alone(source):
    np.random.seed(5), random.seed(5)
    first, again, other = (played(Lottery(source), 30, seed)[0].rewards for seed in (0, 0, 1))
    np.testing.assert_array_equal(first, again)
    assert len({*first.flat, *other.flat}) == 60
    assert np.random.random() == np.random.RandomState(5).random()
    assert random.random() == random.Random(5).random()


def test_a_logger_does_not_lead_to_the_users_generator(monkeypatch):
    handler = logging.NullHandler()
    handler.notebook = {"rng": (hers := np.random.default_rng(5))}
    monkeypatch.setattr(logging.root, "handlers", [handler])
    played(Once(logger=logging.getLogger("a task")))
    assert hers.random() == np.random.default_rng(5).random()


SIMULATOR = {}


class Client(Once):
    """Every copy talks to one simulator, and is paid for naming its cue."""

    def reset(self, seed=None, options=None):
        SIMULATOR["cue"] = seed % 2
        return np.float32([seed % 2]), {}

    def pay(self, action):
        return float(action == SIMULATOR["cue"])


@pytest.mark.parametrize("algo", ["dqn", "ppo"])
def test_copies_that_share_a_simulator_are_played_alone(algo, tmp_path):
    settings = {"update_every": 50} if algo == "ppo" else {}
    assert scored(Client(), tmp_path, algo, steps=1500, **settings)["team_return"] > 0.97
    tested = Run.open(tmp_path).metrics()["test_team_return"]
    assert tested[np.isfinite(tested)][-3:].min() == 1
    with pytest.raises(UserError, match="one at a time"):
        played(Client(), episodes=2)
    assert not HandedKind(Lottery("numpy's")).make().alone


def test_a_later_change_to_a_handed_environment_reaches_the_next_round(tmp_path):
    class Priced(Once):
        def pay(self, action):
            return self.prices[0]

    env, returns = Priced(prices=[1]), []

    def raise_the_price(_, row):
        returns.append(row["team_return"])
        env.prices[0] += 1

    tinyiborm.train("dqn", tmp_path, task=env, steps=32, watch=raise_the_price)
    assert returns == [1, 2, 3, 4]


def test_a_run_whose_return_is_no_higher_than_random_plays_says_so(tmp_path):
    flat = scored(Once(), tmp_path / "flat", steps=100)
    assert describe("", flat).endswith("its return is no higher than random play's.")
    good = scored(Once(pay=lambda action: action), tmp_path / "good", steps=600)
    assert good["beats_random"] and "random play" not in describe("", good)


def test_a_run_on_the_global_generator_ignores_what_is_drawn_between_its_rounds(tmp_path):
    env = Lottery("numpy's")
    for name, watch in (("quiet", lambda *_: None), ("busy", lambda *_: played(env, 3))):
        tinyiborm.train("dqn", tmp_path / name, task=env, steps=100, warmup=10, watch=watch)
    assert_same_run(tmp_path / "quiet", tmp_path / "busy")
    assert tinyiborm.evaluate(tmp_path / "quiet", task=env)["repeatable"]


class Dealer(Once):
    """Pays the number of the episode, which no seed can change."""

    dealt = 0

    def pay(self, action):
        self.dealt += 1
        return self.dealt


def test_episodes_that_no_seed_decides_are_not_copied_and_eval_says_so(tmp_path):
    scores = scored(Dealer(), tmp_path)
    low, high = scores["return_interval"]
    assert (high - low) / 2 == pytest.approx(1.984 * np.arange(100).std(ddof=1) / 10, 1e-3)
    assert "seed doesn't fully determine" in describe("run", scores)


class Maze(Once):
    def __init__(self, draw):
        self.seen = np.float32([np.random.random() if draw else np.random.default_rng().random()])


@pytest.mark.parametrize("draw_globally", [True, False])
def test_what_a_constructor_draws_is_seeded_or_noticed(draw_globally):
    task = make_task("test_outside_scores:Maze", env_arg={"draw": draw_globally})
    assert task.repeatable == draw_globally


def test_lbforaging_is_called_unrepeatable_and_gets_its_own_keywords():
    pytest.importorskip("lbforaging")
    task = make_task("lbforaging:Foraging-8x8-2p-2f-coop-v3", env_arg="max_episode_steps=70")
    assert not task.repeatable and not task.competes
    task.reset(np.random.default_rng(0), 1)
    assert Rollout(task, 1).finish(lambda _: np.zeros((1, 2), int)).steps == 70


@pytest.mark.parametrize(
    "a_says, won", [({"success": True}, True), ({"is_success": False}, False), ({}, False)]
)
@pytest.mark.parametrize("cast", [("ab", "b", "b"), ("ab",)])
def test_success_takes_every_agent_however_early_it_left(cast, a_says, won):
    env = Script(*cast, infos={"a": a_says, "b": {"success": 1}})
    assert played(env)[-1].success.tolist() == [won]


@pytest.mark.parametrize(
    "said, won",
    [([False, False], False), (np.array([1.0, 0.0]), False), ({"a": 0}, False), ((1, 1), True)],
)
def test_several_flags_of_success_must_all_be_true(said, won):
    assert played(Once(info={"success": said}))[0].success.tolist() == [won]


@pytest.mark.parametrize("said", ["False", 0.5])
def test_a_success_that_is_no_flag_is_refused(said):
    with pytest.raises(UserError, match="success"):
        played(Once(info={"success": said}))


@pytest.mark.parametrize("pay", [6, np.float32(6), np.array(6.0), [1, 2, 3]])
def test_one_reward_for_the_team_is_counted_once(pay):
    team = {name: spaces.Tuple([spaces.Discrete(1)] * 3) for name in vars(Once) if "space" in name}
    assert played(Once(**team, seen=(0, 0, 0), pay=lambda _: pay), agents=3)[0].rewards.sum() == 6


def duel(actions):
    lead = actions["a"] - actions["b"]
    return {"a": 10 * lead + 3, "b": -lead}


@pytest.mark.parametrize(
    "algo, settings", [("vdn", {}), ("qmix", {}), ("a2c", {"team_reward": True})]
)
def test_rivals_are_never_paid_their_sum(algo, settings):
    with pytest.raises(UserError, match="compete.*interests"):
        build(algo, Script("ab", pay=duel), **settings)
    build(algo, Script("ab", pay=duel), interests="shared", **settings)
    with pytest.raises(UserError, match="compete"):
        build(algo, Script("ab"), interests="opposed", **settings)


def test_rivals_are_scored_each_by_its_own_return(tmp_path):
    scores = scored(Script("ab", pay=duel), tmp_path, steps=800)
    assert scores["competitive"] and scores["agent_returns"] == {"a": 3, "b": 0}
    titles, ours = describe("run", scores).splitlines()[1:3]
    assert titles.split() == ["a's", "b's", "steps", "policy"]
    assert ours.split() == ["3.00", "0.00", "1.0", "run"]


@pytest.mark.parametrize(
    "env",
    [
        Script("a", "b", pay=lambda actions: dict.fromkeys(actions, 1)),  # paid in turns
        Script("ab", pay=lambda actions: actions),  # each paid for its own work
        Script("ab", pay=lambda actions: {"a": 0.1, "b": -0.7}),
    ],
)
def test_agents_who_are_only_paid_differently_do_not_compete(env):
    assert not HandedKind(env).make().competes


@pytest.mark.parametrize(
    "pay, words, summed",
    [
        (lambda actions: dict.fromkeys(actions, actions["a"]), {}, True),
        (lambda actions: actions, {}, False),
        (lambda actions: actions, {"team_reward": True}, True),
        (lambda actions: actions, {"interests": "shared", "team_reward": False}, True),
    ],
)
def test_returns_are_summed_only_if_paid_alike_or_on_the_users_word(pay, words, summed, tmp_path):
    scores = scored(Script("ab", pay=pay), tmp_path, **words)
    assert scores["one_team"] == summed == ("team return" in describe("run", scores))
    assert scores["team_return"] == pytest.approx(sum(scores["agent_returns"].values()))


def test_the_table_is_in_team_return_with_digits_enough():
    task = HandedKind(Script("ab", pay=lambda actions: {"a": 0.004 * actions["a"], "b": 0})).make()
    scores = score_returns(task, lambda task: np.arange(8).reshape(4, 2) // 4, 4, 0, lambda *_: 0)
    assert (scores["team_return"], scores["mean_return"]) == (0.002, 0.001)
    assert (scores["team_interval"], scores["return_interval"]) == ([0, 0.004], [0, 0.002])
    titles, ours = describe("run", scores | {"env": ""}).splitlines()[1:3]
    assert titles.split()[:6] == ["team", "return", "95%", "interval", "a's", "b's"]
    assert ours.split()[:6] == ["0.00200", "0.00000", "to", "0.00400", "0.00200", "0.00000"]


@pytest.mark.parametrize("form", [dict, OrderedDict])
@pytest.mark.parametrize("place", ["observation", "declared", "info"])
def test_a_mask_is_obeyed_wherever_it_comes(place, form):
    mask = form(action_mask=np.array([1, 0], np.int8))
    declared = {"action_mask": spaces.MultiBinary(2)} if place == "declared" else {}
    seen, info = (form(x=0), mask) if place == "info" else (form(mask, x=0), {})

    class Masked(Once):
        def reset(self, seed=None, options=None):
            return seen, info

    space = spaces.Dict(x=spaces.Discrete(1), **declared)
    env = Masked(observation_space=space, seen=seen, info=info, pay=lambda action: action)
    assert not played(env, 20)[0].rewards.any()
    assert played(env, 20, masks=False)[0].rewards.any()


@pytest.mark.parametrize(
    "counts, mask, allowed",
    [
        ([2, 2], (np.int8([0, 1]), np.int8([1, 1])), {10, 11}),
        ([2, 3], [[1, 0], [0, 1, 1]], {1, 2}),
        ([2, 3], np.int8([0, 1, 1, 0, 1]), {10, 12}),
        ([2, 3], [1, 0, 0, 0, 1, 0], {0, 11}),
        ([2, 3], ([0, 0], [0, 0, 1]), {2}),
        ([2, 2], np.int8([0, 1, 1, 1]), "a mask for each part"),
        ([2, 3], [1, 1, 1], "shape"),
    ],
)
def test_a_mask_for_an_action_with_parts(counts, mask, allowed):
    class Masked(Once):
        def reset(self, seed=None, options=None):
            return BLANK, {"action_mask": mask}

    env = Masked(action_space=spaces.MultiDiscrete(counts), pay=lambda a: 10 * a[0] + a[1])
    with pytest.raises(UserError, match=allowed) if isinstance(allowed, str) else nullcontext():
        assert set(played(env, 40)[0].rewards.flat) == allowed


def test_a_mask_that_comes_only_later_is_refused():
    with pytest.raises(UserError, match="reset"):
        played(Once(info={"action_mask": [1, 0]}))


@pytest.mark.parametrize("quietly", [False, True])
def test_an_agent_that_comes_back_is_refused(quietly):
    with pytest.raises(UserError, match="a came back"):
        played(Script("ab", "b", "ab", quietly=quietly))


@pytest.mark.parametrize(
    "cast, quietly, finished, terminated",
    [
        (("a", "b"), False, [[1, 0], [1, 1]], True),
        (("ab", "b"), True, [[1, 0], [1, 1]], True),
        (("Ab", "b", "B"), False, [[0, 0], [1, 0], [1, 0]], False),
    ],
)
def test_something_follows_for_who_stays_joins_or_is_truncated(cast, quietly, finished, terminated):
    steps = played(Script(*cast, quietly=quietly))
    assert [step.finished[0].tolist() for step in steps] == finished
    assert [step.acting[0].tolist() for step in steps] == [
        [agent in who.lower() for agent in "ab"] for who in cast
    ]
    assert (steps[-1].terminated[0], steps[-1].truncated[0]) == (terminated, not terminated)


def test_changes_made_after_construction_reach_every_copy():
    env = pytest.importorskip("mpe2.simple_spread_v4").parallel_env()
    env.unwrapped.max_cycles = 5
    for kind in (HandedKind(env), pickle.loads(pickle.dumps(HandedKind(env)))):
        task, rng = kind.make(), np.random.default_rng(0)
        task.reset(rng, 2)
        rollout = Rollout(task, 2).finish(random_policy(rng))
        assert rollout.steps.tolist() == [5, 5] and len(set(rollout.returns[:, 0])) == 2
    assert env.unwrapped.steps == 0


class Forever(Once):
    def step(self, action):
        return BLANK, 0.0, False, False, {}


def test_a_declared_limit_is_kept_and_cannot_be_raised_from_outside():
    assert len(played(gym.wrappers.TimeLimit(Forever(), 1100))) == 1100
    assert len(played(Forever())) == 1000
    assert len(played(gym.wrappers.TimeLimit(Forever(), 1100), time_limit=7)) == 7
    with pytest.raises(UserError, match="after 200 steps.*max_episode_steps"):
        build("dqn", env="MountainCar-v0", time_limit=1000)
    build("dqn", env="MountainCar-v0", time_limit=1000, env_arg={"max_episode_steps": 1000})


@pytest.mark.parametrize(
    "space, sums",
    [
        (spaces.MultiDiscrete([3, 2], start=[1, 0]), {10, 11, 20, 21, 30, 31}),
        (spaces.MultiBinary(2), {0, 1, 10, 11}),
    ],
)
def test_actions_with_parts_reach_every_combination(space, sums):
    def pay(action):
        assert action in space
        total = 10 * action[0] + action[1]
        action[:] = 7  # This must not spoil the next episode's.
        return total

    assert set(played(Once(action_space=space, pay=pay), 60)[0].rewards.flat) == sums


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


def test_in_a_turn_based_game_only_played_moves_are_recorded_each_with_what_it_earned():
    first, second = played(Turns())
    assert [first.acting.tolist(), second.acting.tolist()] == [[[True, False]], [[False, True]]]
    assert first.teammate_actions[0, 0] == second.teammate_actions[0, 1] == -1
    task = HandedKind(Turns()).make()
    task.reset(np.random.default_rng(0), 1)
    (rows,) = Rollout(task, 1).transitions(lambda _: np.array([[0, 1]]), gamma=0.5)
    assert rows["action"].tolist() == [0, 1] and rows["reward"].tolist() == [0.5, 0]
    assert rows["teammate_actions"].tolist() == [[1], [-1]] and not rows["continues"].any()


@pytest.mark.parametrize(
    "name, competes",
    [
        ("classic/tictactoe-v3", True),
        ("pettingzoo.classic.tictactoe_v3", True),
        ("mpe2:mpe/simple_tag_v4", True),
        ("mpe2:mpe/simple_reference-v3", False),
    ],
)
def test_pettingzoos_games_are_found_and_judged(name, competes):
    pytest.importorskip("mpe2")
    assert make_task(name).competes == competes


class Noise(Lottery):
    """Draws from all of its generators at each of three steps."""

    def step(self, action):
        twins = self.parts["generator"] + self.parts["twin"]
        self.drawn += [np.random.random(), random.random(), *(each.random() for each in twins)]
        return BLANK, 0.0, len(self.drawn) == 12, False, {}


def test_no_two_generators_or_steps_draw_the_same_numbers(rng):
    env = Noise(None)
    env.drawn, env.parts["twin"] = [], [np.random.default_rng(0)]
    task = HandedKind(env).make()
    task.reset(rng, 1)
    Rollout(task, 1).finish(random_policy(rng))
    assert len(set(task.inner.pool[0].env.drawn)) == 12


def test_random_play_meets_the_episodes_that_the_policy_met():
    task = HandedKind(Lottery("generator")).make()
    scores = score_returns(task, lambda _: np.zeros((3, 1), int), 6, 0, lambda *_: 0, 3)
    assert scores["mean_return"] == scores["baselines"]["random"]["mean_return"]


def test_the_interval_of_success_is_wilsons_and_a_run_remembers_that_it_can_be_won():
    task = HandedKind(Once(info={"success": True})).make()
    scores = score_returns(task, lambda _: np.zeros((10, 1), int), 10, 0, lambda *_: 0)
    assert scores["success_interval"] == pytest.approx([10 / (10 + 1.96**2), 1], abs=1e-4)
    silent = HandedKind(Once()).make()
    silent.restore(task.saved_state())
    assert silent.step(np.zeros((1, 1), int)).success.tolist() == [False]


def test_each_agent_in_tuple_spaces_has_its_own_mask():
    info = {"action_mask": [[1, 0], [0, 1]]}

    class Masked(Once):
        observation_space = action_space = spaces.Tuple([spaces.Discrete(2)] * 2)

        def reset(self, seed=None, options=None):
            return (0, 0), info

    assert (played(Masked(seen=(0, 0), info=info, pay=list), 9)[0].rewards == [0, 1]).all()


def test_policy_is_shown_what_training_was_shown(rng):
    class Counter(Script):
        def step(self, actions):
            seen, *rest = super().step(actions)
            return dict.fromkeys(seen, BLANK + self.time**2), *rest

    kind, method = HandedKind(env := Counter("ab", "ab", "ab")), build("iborm", env)
    task, translator = method.task.unwrapped, kind.translator(method)
    task.reset(rng, 1)
    seen, _ = env.reset()
    for time in range(3):
        for ours, theirs in zip(task.observe(), translator.read(seen, None, not time), strict=True):
            np.testing.assert_array_equal(ours, theirs)
        task.step(actions := np.zeros((1, 2), int))
        seen = env.step(translator.write(actions))[0]

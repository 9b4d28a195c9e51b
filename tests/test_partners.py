"""Training and testing with frozen partners."""

import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from types import SimpleNamespace

import numpy as np
import pytest
from conftest import SMALL, assert_same_run, build, cli, refused

import tinyiborm
from tinyiborm import Observation, Step
from tinyiborm.envs.protocol import Rollout
from tinyiborm.lab.evaluation import open_player
from tinyiborm.lab.messages import progress_watcher
from tinyiborm.lab.report import describe
from tinyiborm.lab.runs import Run

FORAGING = "foraging-5x5-2p-1f"
TINY = {"env": FORAGING, "steps": 600, "side_by_side": 4, "hidden1": 8, "hidden2": 8}


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    """Two foragers that differ in method, view and history."""
    folder = tmp_path_factory.mktemp("pools") / "a+b"
    tinyiborm.train("dqn", folder / "raw", view="raw", history=3, learning_rate=0, **TINY)
    tinyiborm.train("smadron", folder / "relative", warmup=50, **TINY)
    return folder


class Tug:
    """Three agents, for one step. Each is paid its own action, less 10 times the next one's."""

    actions = 3

    def reset(self, rng, episodes):
        self.episodes = episodes

    def observe(self):
        return Observation(np.tile(np.eye(3), (self.episodes, 1, 1)), None)

    def step(self, actions):
        over = np.ones(len(actions), bool)
        return Step(actions - 10 * np.roll(actions, -1, 1), None, over, ~over)

    def keep(self, running):
        self.episodes = running.sum()


def zeros(seen):
    return np.zeros(seen.own.shape[:2], int)


def ones(seen):
    return zeros(seen) + 1


def test_the_learner_takes_every_seat_in_turn_and_learns_from_its_own_alone():
    method = build("dqn", Tug(), partners=[zeros, ones], steps=600, warmup=600, reward_scale=1.0)
    list(method.train())
    rows = method.replay.rows(np.arange(600))
    assert len(method.replay) == 600 and np.bincount(rows["own"].argmax(1)).min() > 160
    rewards = rows["reward"] * method.task.reward_unit
    theirs = np.round((rows["action"] - rewards) / 10, 3)
    assert set(theirs) == {0, 1} and theirs.mean() == pytest.approx(0.5, abs=0.07)


def test_eval_gives_each_partner_the_seats_own_return_and_their_mean(tmp_path):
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


@pytest.mark.parametrize("name", ["raw", "relative"])
def test_a_run_with_itself_as_partner_plays_as_in_self_play(pool, name):
    """So a partner has its own view and history, also while episodes end around it."""
    paths = []
    for partners in (None, [pool / name, pool / name / ".." / name]):
        with open_player(pool / name, 0, partners=partners) as (_, player):
            player.task.reset(np.random.default_rng(3), 300)
            rollout = Rollout(player.task, 300)
            paths.append([player.task.unwrapped.players for _ in rollout.play(player.policy)])
            assert len({players[0].tobytes() for players in paths[-1]}) > 1  # It moves.
    np.testing.assert_equal(*paths)


def test_all_partners_meet_the_same_episodes_and_seats(pool):
    met = []
    with open_player(pool / "raw", 0, partners=["top", pool]) as (_, player):
        for partner in player.task.seating.partners:
            player.task.seating.partners = [partner]
            rng, task = np.random.default_rng(0), player.task
            for _ in range(2):
                task.reset(rng, 20)
                start = task.seats, task.foods, task.players
                Rollout(task, 20).finish(player.policy)
            met.append(start)
    assert len(met) == 3
    np.testing.assert_equal(met[0], met[1])
    np.testing.assert_equal(met[0], met[2])


@pytest.mark.parametrize("algo", ["vdn", "a2c"])
def test_a_run_resumes_and_is_scored_after_its_partners_have_gone(algo, pool, tmp_path):
    copy = shutil.copytree(pool, tmp_path / "pool")
    settings = TINY | {"partners": [copy, "top"], "test_partners": [copy / "raw", "left"]}
    settings |= {"warmup": 50} if algo == "vdn" else {}
    whole = tinyiborm.train(algo, tmp_path / "whole", **settings)
    expected = tinyiborm.evaluate(whole, 10)
    with pytest.raises(KeyboardInterrupt):
        stop = {"watch": lambda *_: signal.raise_signal(signal.SIGINT)}
        tinyiborm.train(algo, tmp_path / "broken", **stop, **settings)
    shutil.rmtree(copy)
    assert_same_run(whole, tinyiborm.train(out=tmp_path / "broken", resume=True))
    assert tinyiborm.evaluate(tmp_path / "broken", 10) == expected
    assert [each["seen"] for each in expected["partners"].values()] == [True, False]


def test_a_training_partner_is_known_under_another_name_and_after_start_from(pool, tmp_path):
    first = tinyiborm.train("dqn", tmp_path / "first", partners=[pool / "raw", "top"], **TINY)
    second = tinyiborm.train(out=tmp_path / "second", start_from=first, partners="left", steps=50)
    renamed = shutil.copytree(pool / "raw", tmp_path / "renamed")
    partners = [renamed, "top", "left", "right", pool / "relative"]
    scores = tinyiborm.evaluate(second, 1, partners=partners)["partners"]
    assert [each["seen"] for each in scores.values()] == [True, True, True, False, False]
    assert tinyiborm.evaluate(renamed, 1, partners=pool)["partners"][str(pool / "raw")]["seen"]


def test_navigations_scripts_and_shipped_models_are_partners(tmp_path):
    scores = tinyiborm.evaluate("rank", 200, partners="rank+random+pretrained:iborm-set")
    with_rank, with_random, with_set = (s["success_rate"] for s in scores["partners"].values())
    assert with_random < 0.5 < with_set < with_rank == 1
    assert tinyiborm.evaluate("pretrained:iborm-set", 20, partners="sinkhorn")["success_rate"] > 0.8
    drawn = cli("render", "pretrained:iborm", "--partners", "rank", "--out", tmp_path / "a.svg")
    assert drawn.exit_code == 0 and "learner" in (tmp_path / "a.svg").read_text("utf-8")


@pytest.mark.parametrize(
    "words, cause",
    [
        ("--partners top", "top is no run"),
        ("--test-partners nowhere", "nowhere is no run"),
        ("--agents 4 --partners pretrained:iborm", "partner pretrained:iborm can't play"),
        ("--agents 4 --test-partners rank+pretrained:iborm", "partner pretrained:iborm can't"),
        (f"--env {FORAGING} --partners pretrained:iborm", "trained on navigation"),
        ("--env foraging-2s-8x8-2p-2f --partners top", "partner top can't play"),
        ("--strangers --partners rank", "one seat"),
    ],
)
def test_a_partner_that_cannot_play_is_refused_before_anything_starts(words, cause, tmp_path):
    assert cause in refused("train", *words.split(), "--out", tmp_path / "run")
    assert not list(tmp_path.iterdir())


def test_a_function_that_gives_wrong_actions_is_named():
    with pytest.raises(tinyiborm.UserError, match=r"partner lambda-\w+\(\).*0 to 2"):
        build("dqn", partners=[lambda seen: zeros(seen) + 3], **SMALL)


def test_only_the_learners_seat_acts_and_bootstraps(rng):
    seating = build("dqn", env=FORAGING, partners="top").task.seating
    seating.reset(rng, 20)
    joint = next(Rollout(seating, 20).joint_transitions(lambda _: np.zeros((20, 2), int)))
    mine = np.eye(2, dtype=bool)[seating.seats]
    assert (joint["acting"] == mine).all()
    assert (joint["continues"] == mine & ~joint["over"]).all()  # The food may be gone at once.


@pytest.mark.parametrize("partners", [[], [zeros]])
def test_the_curve_is_tested_with_the_test_partners(partners, tmp_path):
    settings = {"steps": 1500, "update_every": 4, "hidden1": 8, "hidden2": 8, "learning_rate": 0.01}
    tinyiborm.train(
        "dqn", tmp_path, task=Tug(), partners=partners, test_partners=[ones], **settings
    )
    tested = Run.open(tmp_path).metrics()["test_own_return"]
    assert -10 <= tested[np.isfinite(tested)][-1] <= -8  # Beside `zeros`, it would be 0 or more.


def test_a_round_of_training_draws_few_of_a_large_pool_and_a_test_draws_from_all(rng, tmp_path):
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


def always(action, tag=None):
    return lambda seen, tag=tag: np.full(seen.own.shape[:2], action)


def has_met(run, partners):
    return [
        each["seen"] for each in tinyiborm.evaluate(run, 1, partners=partners)["partners"].values()
    ]


def test_a_function_is_known_by_its_name_and_what_it_encloses(tmp_path):
    run = tinyiborm.train("dqn", tmp_path, partners=[always(0)], **TINY)
    assert has_met(run, [always(0), always(3), zeros]) == [True, False, False]
    with pytest.raises(tinyiborm.UserError, match="is not the `partners` that"):
        tinyiborm.train(out=run, resume=True, partners=[always(3)])
    tinyiborm.train(out=run, resume=True, partners=[always(0)])


def test_start_from_meets_a_pool_that_has_grown_if_it_is_named_again(pool, tmp_path):
    growing = shutil.copytree(pool / "raw", tmp_path / "pool" / "raw").parent
    first = tinyiborm.train("dqn", tmp_path / "first", partners=growing, **TINY)
    shutil.copytree(pool / "relative", growing / "relative")
    named = tinyiborm.train(out=tmp_path / "named", start_from=first, partners=growing, steps=9)
    inherited = tinyiborm.train(out=tmp_path / "inherited", start_from=first, steps=9)
    assert has_met(named, growing) == [True, True] and has_met(inherited, growing) == [True, False]


def test_a_folder_never_takes_a_scripts_place_nor_a_script_a_folders(pool, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def names(partners):
        return list(tinyiborm.evaluate(pool / "raw", 1, partners=partners)["partners"])

    shutil.copytree(pool / "raw", "top+right")
    assert names(["top", "right"]) == ["top", "right"] and names(["top+right"]) == ["top+right"]
    assert "both a folder and a list" in refused("eval", pool / "raw", "--partners", "top+right")
    shutil.copytree(pool / "raw", "left")
    assert "write ./left" in refused("eval", pool / "raw", "--partners", "left")
    assert "write ./left" in refused("eval", "left", "--env", FORAGING)
    assert names("./left") == ["./left"]


@pytest.mark.parametrize("env, usual", [("navigation", 2000), ("foraging-5x5-2p-1f", 1000)])
def test_many_partners_share_the_episodes_of_a_few_tests(env, usual, monkeypatch):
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


def test_the_progress_bar_shows_the_learners_return():
    shown, bar = [], SimpleNamespace(show=lambda *words: shown.append(words[-1]))
    progress_watcher(bar)(
        SimpleNamespace(done=1, total=2, unit="steps"), {"team_return": 0, "own_return": 7}
    )
    assert shown == ["  the learner's training return 7"]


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


def test_a_sweep_shows_training_and_unseen_partners_apart(tmp_path, monkeypatch):
    monkeypatch.setattr(import_module("tinyiborm.lab.comparing.sweep"), "_draw", lambda *_: None)
    axes = {"partners": [zeros], "test_partners": [zeros, ones], "gamma": [0.1, 0.2], "steps": 9}
    with ThreadPoolExecutor(1) as here:
        rows = tinyiborm.sweep(tmp_path, algo="dqn", task=Tug(), executor=here, **axes)
    met, unseen = (rows[0][f"own_return with {group} partners"] for group in ("training", "unseen"))
    assert met == rows[0]["own_return with zeros()"] == pytest.approx(unseen + 10)
    assert (
        "| seeds | own_return with training partners | own_return with unseen partners |\n"
        in rows.report
    )
    assert "| dqn gamma=0.1 − dqn gamma=0.2 |" in rows.report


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
    task = {"env": "test_partners:Dials", "env_arg": {"stake": 10}}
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

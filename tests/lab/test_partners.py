"""Training and testing with frozen partners."""

import shutil
import signal

import numpy as np
import pytest
from conftest import SMALL, assert_same_run, build, cli, refused

import tinyiborm
from tests.shared.partners import FORAGING, always, zeros
from tinyiborm.envs.protocol import Rollout
from tinyiborm.lab.evaluation import open_player

TINY = {"env": FORAGING, "steps": 600, "side_by_side": 4, "hidden1": 8, "hidden2": 8}


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    """Two foragers that differ in method, view and history."""
    folder = tmp_path_factory.mktemp("pools") / "a+b"
    tinyiborm.train("dqn", folder / "raw", view="raw", history=3, learning_rate=0, **TINY)
    tinyiborm.train("smadron", folder / "relative", warmup=50, **TINY)
    return folder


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


def test_all_partners_are_evaluated_on_the_same_episodes_and_seats(pool):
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
def test_a_run_resumes_and_is_scored_after_its_partners_are_deleted(algo, pool, tmp_path):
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


def test_a_training_partner_is_recognised_under_another_name_and_after_start_from(pool, tmp_path):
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
        ("--partners top", "top is not a run"),
        ("--test-partners nowhere", "nowhere is not a run"),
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


def has_met(run, partners):
    return [
        each["seen"] for each in tinyiborm.evaluate(run, 1, partners=partners)["partners"].values()
    ]


def test_a_function_is_identified_by_its_name_and_its_closure(tmp_path):
    run = tinyiborm.train("dqn", tmp_path, partners=[always(0)], **TINY)
    assert has_met(run, [always(0), always(3), zeros]) == [True, False, False]
    with pytest.raises(tinyiborm.UserError, match="is not the `partners` that"):
        tinyiborm.train(out=run, resume=True, partners=[always(3)])
    tinyiborm.train(out=run, resume=True, partners=[always(0)])


def test_start_from_trains_with_a_grown_pool_if_the_pool_is_named_again(pool, tmp_path):
    growing = shutil.copytree(pool / "raw", tmp_path / "pool" / "raw").parent
    first = tinyiborm.train("dqn", tmp_path / "first", partners=growing, **TINY)
    shutil.copytree(pool / "relative", growing / "relative")
    named = tinyiborm.train(out=tmp_path / "named", start_from=first, partners=growing, steps=9)
    inherited = tinyiborm.train(out=tmp_path / "inherited", start_from=first, steps=9)
    assert has_met(named, growing) == [True, True] and has_met(inherited, growing) == [True, False]


def test_a_folder_and_a_script_of_the_same_name_are_never_confused(pool, tmp_path, monkeypatch):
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

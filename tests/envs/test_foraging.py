"""Our foraging, beside the lbforaging package."""

import numpy as np
import pytest
from conftest import build

import tinyiborm
from tinyiborm.common import UserError
from tinyiborm.envs.foraging.kind import ForagingKind
from tinyiborm.envs.foraging.rules import GONE, LOAD, MOVES, Rules, distances
from tinyiborm.envs.foraging.scripts import SCRIPTS
from tinyiborm.envs.foraging.task import Foraging
from tinyiborm.envs.foraging.translator import PackageTranslator
from tinyiborm.envs.foraging.views import VIEWS, relative
from tinyiborm.envs.protocol import Rollout
from tinyiborm.lab.plots.canvas import new_figure
from tinyiborm.lab.trained import Trained


def package(name):
    gymnasium = pytest.importorskip("gymnasium")
    pytest.importorskip("lbforaging")
    return gymnasium.make(f"Foraging-{name}-v3", disable_env_checker=True).unwrapped


def ours(name, view="relative"):
    return Foraging(Rules.named(f"foraging-{name}"), view)


def pieces(observations):
    return np.array(observations, int).reshape(len(observations), -1, 3)


def eager(task, rng):
    """Mostly make for the first food and load it, so that meals and collisions are common."""
    wanted = task.players[0, :, None, :2] + MOVES[:LOAD]
    toward = distances(wanted, task.foods[0, :1])[..., 0].argmin(1)
    actions = np.where((distances(task.players, task.foods)[0] == 1).any(1), LOAD, toward)
    return np.where(rng.random(len(actions)) < 0.4, rng.integers(6, size=len(actions)), actions)


def board_of(env):
    foods = [(*cell, env.field[tuple(cell)]) for cell in np.argwhere(env.field)]
    foods += [GONE] * (env.max_num_food - len(foods))
    return np.array([foods]), np.array([[(*each.position, each.level) for each in env.players]])


@pytest.mark.parametrize(
    "name",
    [
        "8x8-2p-3f",
        "10x10-3p-3f",
        "5x5-6p-4f",
        "6x6-4p-2f-coop",
        "2s-8x8-2p-2f-coop",
        "2s-9x9-4p-4f",
    ],
)
def test_every_step_matches_lbforaging(name):
    env, task, rng, endings = package(name), ours(name), np.random.default_rng(0), set()
    for seed in range(40):
        observations = env.reset(seed=seed)[0]
        task.begin(*board_of(env))
        assert (task.now[0] == pieces(observations)).all()
        over = False
        while not over:
            actions = eager(task, rng) if seed else rng.integers(LOAD, size=len(env.players))
            observations, rewards, over, _, _ = env.step(actions)
            step = task.step(actions[None])
            assert (task.now[0] == pieces(observations)).all()
            assert step.rewards[0].tolist() == pytest.approx(rewards)
            assert step.terminated[0] == (not env.field.any())
            assert step.truncated[0] == (over and env.field.any())
        endings.add(bool(step.truncated[0]))
    assert endings == {True, False}


def measures(foods, players):
    return {
        "foods": (foods[..., 2] > 0).sum(1),
        "first food's cell": foods[:, 0, 0] * 100 + foods[:, 0, 1],
        "last food's cell": foods[:, -1, 0] * 100 + foods[:, -1, 1],
        "food's level, given the team's": foods[:, 0, 2] * 100 + players[..., 2].sum(1),
        "gap between foods": distances(foods, foods)[:, 0, 1],
        "last player's cell": players[:, -1, 0] * 100 + players[:, -1, 1],
        "gap between players": distances(players, players)[:, 0, 1],
        "gap from a player to a food": distances(players, foods)[:, 0, 0],
    }


@pytest.mark.parametrize("name", ["8x8-2p-3f", "6x6-4p-2f-coop", "5x5-3p-2f"])
def test_starting_boards_are_distributed_as_in_lbforaging(name):
    env, count, starts = package(name), 1500, []
    for seed in range(count):
        for player in env.players:
            player.position = None  # or it would avoid where the last episode's players stood
        env.reset(seed=seed)
        starts.append(board_of(env))
    theirs = measures(*map(np.concatenate, zip(*starts, strict=True)))
    mine = measures(*ours(name).rules.start(np.random.default_rng(0), count))
    for measure in theirs:
        values = np.union1d(theirs[measure], mine[measure])
        a, b = ((sample[measure][:, None] == values).sum(0) for sample in (theirs, mine))
        chi_square, freedom = ((a - b) ** 2 / (a + b)).sum(), len(values) - 1
        assert chi_square <= freedom + 4 * np.sqrt(2 * freedom), measure


def test_parallel_episodes_play_as_they_do_alone():
    together, alone, rng = ours("5x5-3p-2f"), ours("5x5-3p-2f"), np.random.default_rng(0)
    foods, players = together.rules.start(rng, 12)
    plans = rng.choice(6, (12, 50, 3), p=[0.1] * 5 + [0.5])
    together.begin(foods, players)
    rollout = Rollout(together, 12)
    rollout.finish(lambda task: plans[rollout.live, task.time])
    assert len(set(rollout.steps)) > 3
    for episode, plan in enumerate(plans):
        alone.begin(foods[[episode]], players[[episode]])
        single = Rollout(alone, 1).finish(lambda task, plan=plan: plan[[task.time]])
        assert single.steps[0] == rollout.steps[episode]
        assert (single.returns[0] == rollout.returns[episode]).all()


@pytest.mark.parametrize("name", ["8x8-3p-3f", "2s-8x8-2p-2f", "2s-7x7-4p-3f"])
def test_a_teammates_last_move_is_reported_and_can_be_recovered_from_lbforaging(name, rng):
    task, agreed = ours(name), []
    translator = PackageTranslator(task)
    for _ in range(10):
        task.reset(rng, 1)
        translator.read(task.now[0].reshape(task.rules.players, -1), None, first=True)
        for _ in range(20):
            earlier, seen_earlier = task.players[0], task.shown[0]
            translator.write(actions := rng.integers(LOAD, size=(1, task.rules.players)))
            task.step(actions)
            players, shown = task.players[0], task.observe().behaviour[0, ..., :2]
            for me, place in np.ndindex(shown.shape[:2]):
                entry, own_entry = task.now[0, me, task.rules.foods + np.array([1 + place, 0])]
                cell = players[me, :2] + entry[:2] - own_entry[:2]
                (who,) = np.flatnonzero((players[:, :2] == cell).all(1)) if entry[2] else [None]
                was_watched = who is not None and who in seen_earlier[me]
                move = (players - earlier)[who, :2].tolist() if was_watched else [0, 0]
                assert shown[me, place].tolist() == move
            read = translator.read(task.now[0].reshape(task.rules.players, -1), None, first=False)
            agreed += (read.behaviour[0, ..., :2] == shown).all(-1)[task.shown[0] >= 0].tolist()
    assert np.mean(agreed) > (0.98 if task.rules.sight else 0.9999)


def test_the_relative_view_of_a_board_worked_by_hand():
    far, near, gone, me, mate = (1, 1, 1), (6, 5, 2), (-1, -1, 0), (6, 4, 1), (0, 7, 2)
    now = np.array([[[far, near, gone, me, mate], [far, near, gone, mate, me]]])
    own, behaviour = relative(now, now, last_moves=np.array([[[(0, 1)], [(0, 0)]]]))
    to_foods = [0, 1, 0, 0.25, 1, 0] + [-1, -1, -1, -0.75, 0, 1] + [0] * 6
    to_mate = [-1, 1, -1, 0.75, 1]
    assert own[0, 0].tolist() == [*to_foods, 0.5, 0.25, 0, 0, *to_mate, 0, 0, 0, 1, 0]
    mate_to_foods = [1, -1, 1, -0.5, 0, 1] + [1, -1, 0.25, -1, 0, 1] + [0] * 6
    assert behaviour[0, 0, 0].tolist() == [0, 1, *to_mate, *mate_to_foods]


def test_a_teammate_out_of_sight_has_no_place_no_move_and_no_action():
    task = ours("2s-9x9-3p-1f")
    task.begin(np.array([[(4, 5, 1)]]), np.array([[(4, 4, 1), (8, 8, 2), (6, 4, 2)]]))
    step = task.step(np.array([[0, 3, 1]]))
    assert step.teammate_actions[0].tolist() == [[1, -1], [-1, -1], [0, -1]]
    near, unseen = task.observe().behaviour[0, 0].tolist()
    assert near == [-1, 0] + [1, 0, 0.25, 0, 1] + [-1, 1, -0.25, 0.25, 0, 1]
    assert unseen == [0, 0] + [0, 0, 0, 0, -1] + [0] * 6


@pytest.mark.parametrize(
    ("name", "order"),
    {
        "top": [1, 2, 3, 4],
        "bottom": [4, 3, 2, 1],
        "left": [3, 1, 4, 2],
        "right": [2, 4, 1, 3],
        "nearest": [2, 4, 3, 1],
        "farthest": [1, 3, 4, 2],
    }.items(),
)
def test_a_script_takes_the_foods_in_its_order(name, order):
    task = ours("9x9-1p-4f")  # a food's level serves as its name
    task.begin(np.array([[(1, 3, 1), (3, 7, 2), (5, 1, 3), (7, 6, 4)]]), np.array([[(5, 8, 4)]]))
    rewards = [step.rewards.item() for _, step in Rollout(task, 1).play(SCRIPTS[name])]
    assert [round(10 * reward) for reward in rewards if reward] == order


@pytest.mark.parametrize("name", ["7x7-2p-3f-coop", "10x10-3p-3f-coop", "6x12-5p-4f"])
def test_a_team_of_one_script_clears_the_board(name):
    task = ours(name)
    task.reset(np.random.default_rng(0), 200)
    assert Rollout(task, 200).finish(SCRIPTS["left"]).success.mean() > 0.97


@pytest.mark.parametrize("name", SCRIPTS)
def test_a_script_uses_its_own_observations_alone_and_needs_full_sight(name):
    task, limited = ours("8x8-3p-3f"), ours("2s-8x8-3p-3f")
    task.reset(np.random.default_rng(0), 50)
    task.step(SCRIPTS[name](task))
    actions = SCRIPTS[name](task)
    del task.foods, task.players
    for observations in (task.now, task.before, task.first):
        observations[:, [0, 2]] = 3
    assert (SCRIPTS[name](task)[:, 1] == actions[:, 1]).all()
    with pytest.raises(UserError, match="whole board"):
        SCRIPTS[name](limited)


@pytest.mark.parametrize("view", VIEWS)
def test_a_view_depends_on_the_players_own_observations_alone(view):
    task = ours("8x8-3p-3f")
    task.reset(np.random.default_rng(0), 4)
    now, before = task.now[:2], task.now[2:]
    seen = VIEWS[view](now, before, task.last_moves[:2])
    for observations in (now, before):
        observations[:, [0, 2]] = 3
    for part, again in zip(seen, VIEWS[view](now, before, task.last_moves[:2]), strict=True):
        assert (part[:, 1] == again[:, 1]).all() and (part[:, 0] != again[:, 0]).any()


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("name", ["2s-4x4-1p-1f", "4x4-3p-20f", "5x12-2p-6f-coop", "64x64-20p-20f"])
def test_unusual_boards_play(name, view):
    task, rng = ours(name, view), np.random.default_rng(0)
    task.reset(rng, 3)
    rollout, players = Rollout(task, 3), task.rules.players
    for batch in rollout.transitions(lambda seen: rng.integers(6, size=seen.own.shape[:2])):
        assert np.isfinite(batch["next_own"]).all()
        assert batch["next_behaviour"].shape[-2] == players - 1
        assert (task.players[..., :2] < (task.rules.rows, task.rules.columns)).all()
    assert (np.isclose(rollout.returns.sum(1), 1) == rollout.success).all()


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("8x8", "as in foraging-8x8-2p-3f"),
        ("8x8-2p-3f-v3", "as in foraging-8x8-2p-3f"),
        ("3x8-2p-3f", "each side"),
        ("8x800-2p-3f", "each side"),
        ("8x8-0p-3f", "from 1 to 20"),
        ("8x8-2p-21f", "from 1 to 20"),
        ("4x4-4p-1f", "at most 3 fit"),
    ],
)
def test_an_impossible_board_is_refused(name, cause):
    with pytest.raises(UserError, match=cause):
        ours(name)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    out = tmp_path_factory.mktemp("foraging") / "run"
    return tinyiborm.train("iborm", out, env="foraging-6x6-2p-2f", steps=150_000)


def test_a_policy_trained_with_defaults_plays_lbforaging_as_it_plays_our_task(run):
    scores = tinyiborm.evaluate(run, 200)
    assert scores["team_return"] > 0.8 > 2 * scores["baselines"]["random"]["team_return"]
    env, act, method = package("6x6-2p-2f"), tinyiborm.policy(run), tinyiborm.load(run)
    for seed in range(20):
        observations, over = env.reset(seed=seed)[0], False
        act.reset()
        method.task.begin(*board_of(env))
        while not over:
            actions = act(observations)
            assert list(actions) == method.policy(method.task)[0].tolist()
            method.task.step(np.array([actions]))
            observations, _, over, _, _ = env.step(actions)


def test_another_boards_observation_is_refused(run):
    with pytest.raises(UserError, match=r"shape \(2, 15\); expected numbers of shape \(2, 12\)"):
        tinyiborm.policy(run)(np.zeros((2, 15)))


def test_the_last_frame_shows_every_piece_where_it_is(run):
    with Trained.open(run) as trained:
        *_, last = trained.plan.kind.film(trained.method, seed=0)
    foods, players = last.args[1:3]
    last(figure := new_figure())
    (axis,) = figure.axes
    drawn = {(*text.get_position()[::-1], int(text.get_text())) for text in axis.texts}
    assert drawn == set(map(tuple, [*foods[0], *players[-1]]))
    assert axis.get_title() == f"step {len(foods) - 1}: team return 1.00"


def test_the_film_circles_the_learner_and_names_its_partner():
    method = build("dqn", env="foraging-6x6-3p-2f", partners="left")
    method.policy = lambda task: np.zeros((1, 3), int)  # So the learner is the one who stays put.
    for seed in range(4):
        *_, last = ForagingKind("foraging-6x6-3p-2f").film(method, seed)
        last(figure := new_figure())
        (axis,), paths = figure.axes, last.args[2][..., :2]
        ring = axis.lines[-1].get_xydata()[0, ::-1]
        assert (paths == ring).all((0, 2)).any() and axis.get_xlabel().endswith("partner: left")

import json
from itertools import permutations

import numpy as np
import pytest
from conftest import build, navigation_scores, refused

from tests.shared.scores import scores
from tinyiborm import evaluate
from tinyiborm.envs.navigation import Navigation
from tinyiborm.envs.navigation.drawing import draw_paths
from tinyiborm.envs.navigation.kind import NavigationKind
from tinyiborm.envs.navigation.layouts import arena_side, distances, numbered, random_layouts
from tinyiborm.envs.navigation.maps import draw_maps
from tinyiborm.envs.navigation.rules import bottleneck_assignment
from tinyiborm.envs.navigation.scripted import optimal
from tinyiborm.envs.navigation.trials import add_step, new_episodes
from tinyiborm.envs.protocol import Rollout
from tinyiborm.lab.plots.canvas import new_figure

TASK = '{"agents": [[1.0, 1.0], [9.0, 2.0]], "targets": [[2.0, 8.0], [9.0, 5.0]]}'


def placed(agents, targets, **options):
    task = Navigation(len(agents), **options)
    task.load(np.array([[agents, targets]], float), np.random.default_rng(0))
    return task


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_the_task_replays_the_authors_episodes(reference):
    episodes = lines(reference / "episodes.jsonl")
    assert {episode["outcome"] for episode in episodes} == {"success", "collision", "timeout"}
    for expected in episodes:
        task = placed(expected["agents"], expected["targets"])
        (ours,) = new_episodes(task)
        for step in expected["steps"]:
            assert ours["outcome"] is None
            add_step(ours, task, task.step(np.array([step["actions"]])), 0)
            for name in ("positions", "rewards"):
                np.testing.assert_allclose(ours["steps"][-1][name], step[name], atol=1e-5)
        assert ours["outcome"] == expected["outcome"]


def test_the_optimum_matches_the_reference(reference):
    for known in lines(reference / "optimal.jsonl"):
        rollout = Rollout(placed(known["agents"], known["targets"]), 1).finish(optimal)
        assert rollout.success[0] and rollout.steps[0] == known["optimal_steps"]


@pytest.mark.parametrize(
    "agents, success, ratio",
    [(3, 0.989, 1.15), (4, 0.966, 1.27), (5, 0.942, 1.38), (6, 0.916, 1.51)],
)
def test_the_authors_weights_score_as_in_their_own_code(reference, agents, success, ratio):
    method, released = build("smadqn", agents=agents), np.load(reference / f"smadqn-n{agents}.npz")
    layers = method.decision.layers(method.params["decision"])
    for number, (weights, bias) in enumerate(layers, 1):
        weights[:], bias[:] = released[f"w{number}"], released[f"b{number}"]
    # They list all the earlier positions and then all the present ones; we go teammate by teammate.
    own = 4 * agents - 2
    order = np.arange(4 * (agents - 1)).reshape(2, agents - 1, 2).transpose(1, 0, 2).ravel()
    layers[0][0][own:] = released["w1"][own + order]
    scores = navigation_scores(method, 20_000)
    assert scores["success_rate"] == pytest.approx(success, abs=0.01)
    assert scores["steps_over_optimal"] == pytest.approx(ratio, abs=0.02)


def test_assignment_matches_brute_force(rng):
    for size in [2, 3, 4, 5, 6] * 20:
        costs, rows = rng.integers(1, 12, (size, size)), np.arange(size)
        columns = bottleneck_assignment(costs)
        assert sorted(columns) == list(rows)
        assert costs[rows, columns].max() == min(costs[rows, p].max() for p in permutations(rows))


@pytest.mark.parametrize("agents", [2, 7, 8, 50])
def test_layouts_are_inside_spaced_and_numbered(rng, agents):
    points = random_layouts(rng, 20, agents).reshape(40, agents, 2)
    assert points.min() >= 0.5 and points.max() <= arena_side(agents) - 0.5
    assert (distances(points, points) + 9 * np.eye(agents) > 3).all()
    assert (np.diff(points[..., 0]) >= 0).all()


def test_a_distance_of_exactly_two_is_not_an_arrival():
    task = placed([[0.1, 0], [9, 0]], [[0.1 + 1.2, 1.6], [9, 1.9]])
    step = task.step(np.array([[0, 1]]))
    np.testing.assert_allclose(task.positions[0], [[0.7, 0.8], [9, 1.9]])
    np.testing.assert_allclose(step.rewards, -0.2 / 15)
    assert not step.terminated[0] and task.step(np.array([[0, 1]])).success[0]


def test_three_arrivals_at_one_target_cost_each_the_same():
    step = placed([[4, 5], [5, 6], [6, 5]], [[0, 0], [5, 5], [9, 9]]).step(np.array([[1, 1, 1]]))
    np.testing.assert_allclose(step.rewards, -1 / 15 - 4 - 3)
    assert step.terminated[0] and not step.success[0] and not step.truncated[0]


@pytest.mark.parametrize("gap, collides", [(0.9, True), (1.1, False)])
def test_two_agents_with_one_target_collide_when_less_than_one_unit_apart(gap, collides):
    step = placed([[0, 0], [gap, 0]], [[9, 0], [9, 9]]).step(np.array([[0, 0]]))
    assert step.terminated[0] == collides


@pytest.mark.parametrize("width, limit", [(9, 30), (40, 80)])
def test_the_step_limit_is_twice_the_side_of_the_arena_or_of_a_wider_task(width, limit):
    task = placed([[4, 0], [5, 5]], [[0, 0], [width, 5]])
    rollout = Rollout(task, 1).finish(lambda task: np.array([[0, 1]]) ^ (task.time % 2))
    assert rollout.steps[0] == limit and not rollout.success[0]


def test_teammates_are_listed_by_x():
    task = placed([[0, 0], [3, 9], [6, 3]], [[0, 14], [7, 14], [14, 14]])
    np.testing.assert_allclose(task.observe().own[0, 0, 6:10] * 15, [3, 9, 6, 3], atol=1e-5)


@pytest.mark.parametrize(
    "policy, agents, success, ratio",
    [
        ("rank", 3, 1, 1.19),
        ("rank", 7, 1, 1.79),
        ("nearest", 3, 0.225, 1),
        ("sinkhorn", 5, 1, 1.05),
    ],
)
def test_scripted_policies_score_as_measured_elsewhere(policy, agents, success, ratio):
    scores = evaluate(policy, agents=agents, episodes=500 if policy == "sinkhorn" else 3000)
    assert scores["success_rate"] == pytest.approx(success, abs=0.02)
    assert scores["steps_over_optimal"] == pytest.approx(ratio, abs=0.03)


def test_an_observation_matches_one_worked_by_hand():
    task = placed([[0, 0], [6, 0]], [[0, 9], [6, 9]])
    task.step(np.array([[0, 1]]))
    own, behaviour = task.observe()
    np.testing.assert_allclose(own[0, 0], [0, 8 / 15, 6 / 15, 8 / 15, 6 / 15, 0, 0.2, 0])
    np.testing.assert_allclose(behaviour[0, 0, 0] * 15, [0, 8, 6, 8, 6, 0, 6, -1], atol=1e-5)


def test_test_tasks_are_never_training_tasks():
    method = build("iborm")
    method.task.reset(np.random.default_rng(method.rng.bit_generator.seed_seq), 500)
    layouts = NavigationKind().trial(method, 500, seed=0).layouts
    assert not np.isin(layouts, method.task.positions).any()


def test_among_strangers_only_the_free_target_wins_and_waiting_is_free(rng):
    task = NavigationKind(agents=4, strangers=True).make()
    task.reset(rng, 50)
    free, start = task.of_learners(task.hidden), task.of_learners(task.positions)
    gap = np.linalg.norm(task.targets[np.arange(50), free[:, 0]] - start[:, 0], axis=1)
    assert task.observe().behaviour.shape == (50, 1, 3, 12)
    rollout, steps = Rollout(task, 50), np.zeros(50)
    for _ in rollout.play(optimal):
        steps[rollout.live] = task.steps_taken()
    assert rollout.success.all() and (steps == np.maximum(1, gap.astype(int))).all()
    assert (steps < rollout.steps).any()
    assert evaluate("rank", agents=4, strangers=True)["success_rate"] == pytest.approx(
        0.25, abs=0.03
    )


@pytest.mark.parametrize("algo", ["iborm", "smadqn"])
@pytest.mark.parametrize("training", [False, True])
def test_cues_reveal_the_action_in_training_only(rng, training, algo):
    method = build(algo, distractors=8)
    task = method.task if training else NavigationKind(distractors=8).test_task(method)
    task.reset(rng, 2000)
    actions = task.step(rng.integers(3, size=(2000, 3))).teammate_actions
    features = task.observe().behaviour[..., -8:]
    means = np.array([features[actions == action].mean(0) for action in range(3)])
    assert (np.ptp(means[:, :4], axis=0).max() > 0.3) == training
    assert np.abs(means[:, 4:]).max() < 0.03


def test_headings_and_badges_match_those_worked_by_hand(rng):
    task = NavigationKind(agents=2, behaviour="headings", badges=50).make()
    task.load(np.array([[[[0, 0], [6, 0]], [[0, 8], [6, 9]]]] * 40, float), rng)
    start = task.observe().behaviour
    task.step(np.array([[0, 0]] * 40))
    later = task.observe().behaviour
    np.testing.assert_allclose(later[0, 0, 0, :6], [-0.6, 0.8, 0, 1, -0.6, 0.8], atol=1e-6)
    np.testing.assert_array_equal(start[..., 6:], later[..., 6:])  # worn all episode
    assert later[..., 6:].std(0).mean() == pytest.approx(1, abs=0.05)  # and new for the next


def test_eval_of_a_task_worked_by_hand(tmp_path):
    (tmp_path / "tasks").write_text(TASK)
    found = scores("rank", "--tasks", tmp_path / "tasks")
    assert (found["episodes"], found["mean_steps"], found["steps_over_optimal"]) == (1, 7, 1)
    assert found["mean_return"] == pytest.approx(7 * -0.2 / 15)
    assert found["success_interval"] == pytest.approx([0.2065, 1], abs=1e-4)
    assert scores("random", "--agents", 7, "--episodes", 5)["steps_over_optimal"] is None


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + TASK,
        f"\r\n{TASK}\r\n  \r\n",
        TASK.replace(".0", ""),
        json.dumps(json.loads(TASK), indent=2),
        json.dumps([json.loads(TASK)], indent=2),
        TASK.encode("utf-16"),
        TASK.replace("{", '{"note": "é", ').encode("cp1252"),
        '{"note": "é", "targets": [[9, 5], [2, 8]], "agents": [[9, 2], [1, 1]]}',
    ],
)
def test_a_task_file_as_people_save_it(tmp_path, text):
    for name, content in (("clean", TASK), ("saved", text)):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        scores("nearest", "--tasks", tmp_path / name, "--trace", tmp_path / f"{name}.trace")
    assert (tmp_path / "clean.trace").read_text() == (tmp_path / "saved.trace").read_text()


@pytest.mark.parametrize(
    "line",
    [
        TASK[:-5],
        "[1, 2]",
        "agents,targets",
        TASK.replace("targets", "goals"),
        *(TASK.replace("8.0", bad) for bad in ("NaN", "1e999", '"8"', "true", "8, 1", "5000")),
        TASK.replace("[[2.0", "[[0, 0], [2.0"),
        TASK.replace("[[", "[[0, 0], ["),
        json.dumps({"agents": [[0, 0]] * 51, "targets": [[0, 0]] * 51}),
    ],
)
def test_a_malformed_task_is_named_by_its_line(tmp_path, line):
    (tmp_path / "tasks").write_text(f"{TASK}\n\n{line}\n")
    assert "line 3" in refused("eval", "rank", "--tasks", tmp_path / "tasks")


def test_a_trace_is_a_task_file_that_gives_the_same_scores(small_run, tmp_path):
    trace = tmp_path / "trace.jsonl"
    first = scores(small_run, "--episodes", 600, "--trace", trace)
    assert scores(small_run, "--tasks", trace) == first
    episodes = [json.loads(line) for line in trace.read_text().splitlines()]
    assert np.mean([len(episode["steps"]) for episode in episodes]) == first["mean_steps"]
    assert (
        np.mean([episode["outcome"] == "success" for episode in episodes]) == first["success_rate"]
    )
    assert "overwrite" in refused("eval", "rank", "--tasks", trace, "--trace", trace)


def test_the_step_limit_grows_with_a_task_and_the_picture_follows_it(tmp_path):
    far = {"agents": [[900, 900], [900, 905]], "targets": [[990, 900], [990, 905]]}
    (tmp_path / "tasks").write_text(f"{json.dumps(far)}\n{TASK}")
    found = scores("optimal", "--tasks", tmp_path / "tasks")
    assert (found["success_rate"], found["mean_steps"]) == (1, (90 + 7) / 2)
    axis = new_figure().add_subplot()
    draw_paths(axis, far | {"steps": [], "outcome": None})
    assert 880 < axis.get_xlim()[0] < 900 and 990 < axis.get_xlim()[1] < 1000


@pytest.mark.parametrize("step", [1 / 16, 1 / 64, 0.1, 0.005, 1 / 3])
def test_round_numbers_lie_on_no_edge_of_the_map(step, rng):
    task = Navigation(20)
    task.load(numbered(step * rng.integers(15 / step, size=(30, 2, 20, 2))), rng)
    assert (draw_maps(task.observe(), task.learners).mine == np.arange(30)[:, None]).all()

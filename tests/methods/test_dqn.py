import pytest
from conftest import build, needs_extras, trained

from tests.shared.by_hand import Countdown


@pytest.mark.parametrize(
    "algo, settings, rewards",
    [
        *((algo, {}, {4, -2}) for algo in ("dqn", "smadqn", "smadron", "iborm", "iborm-vib")),
        ("dqn", {"team_reward": True}, {2}),
        ("vdn", {}, {2}),
        ("qmix", {}, {2}),
        ("ddpg", {}, {4, -2}),
    ],
)
def test_the_replay_holds_rewards_times_reward_scale(algo, settings, rewards):
    method = trained(algo, task=Countdown(algo == "ddpg"), steps=6, reward_scale=4, **settings)
    assert set(method.replay.columns["reward"][: len(method.replay)].tolist()) == rewards


def test_the_learning_rate_falls_to_zero_over_the_last_share_of_the_run():
    settings = {"steps": 8, "warmup": 0, "update_every": 1, "side_by_side": 1, "n_step": 1}
    method, rates = build("dqn", Countdown(), learning_rate=4, anneal=0.5, **settings), []
    step = method.optimizer.step
    method.optimizer.step = lambda params, grads, rate: rates.append(rate) or step(params, grads, 0)
    list(method.train())
    assert rates == pytest.approx([4, 4, 4, 4, 3, 2, 1, 0])


@pytest.mark.parametrize("steps, epsilon", [(0, 1), (250, 0.6), (500, 0.2), (900, 0.2)])
def test_epsilon_falls_linearly_and_then_stays_constant(steps, epsilon, rng):
    method = build("dqn", steps=1000, epsilon=0.2, exploration=0.5)
    method.task.reset(rng, 3000)
    seen, method.steps = method.task.observe(), steps
    changed = method.explore(seen) != method.act(seen)
    assert changed.mean() == pytest.approx(epsilon * 2 / 3, abs=0.02)


@pytest.mark.parametrize("algo", ["dqn", "a2c"])
def test_a_step_budget_is_exceeded_by_at_most_one_step_per_episode(algo):
    assert 777 <= trained(algo, steps=777, hidden1=4, hidden2=4).done < 777 + 10


def test_updates_come_every_fifth_step_after_the_warmup():
    method = trained("smadqn", preset="paper", episodes=60, hidden1=8, hidden2=8)
    assert method.optimizer.steps == (method.steps - 200) // 5 > 0


@needs_extras
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("algo", ["iborm", "smadron", "smadqn", "dqn"])
def test_every_q_learner_learns_to_name_the_cue(algo, seed, tmp_path):
    from toys import Cue

    from tests.shared.cues import success

    assert success(algo, Cue(), tmp_path, seed=seed) == 1

import numpy as np
import pytest

from tinyiborm.engine.replay import PrioritisedReplay, Replay
from tinyiborm.engine.state import restore, snapshot


@pytest.mark.parametrize("chunk", [1, 3, 7, 23])
def test_replay_keeps_the_newest_rows_with_all_their_fields(rng, chunk):
    replay, numbers = Replay(7), np.arange(23)
    for start in range(0, 23, chunk):
        replay.add(x=numbers[start : start + chunk], y=-numbers[start : start + chunk])
    batch = replay.sample(rng, 7)
    assert sorted(batch["x"]) == list(range(16, 23))
    assert (batch["x"] == -batch["y"]).all()


@pytest.mark.parametrize("padded", [False, True])
def test_a_checkpoint_holds_only_the_filled_rows_and_older_ones_restore(padded):
    replay = Replay(5)
    replay.add(x=np.array([1, 2, 3]))
    arrays = snapshot(replay)
    assert arrays["columns/x"].tolist() == [1, 2, 3]
    again = restore(Replay(5), arrays | {"columns/x": np.array([1, 2, 3] + [0, 0] * padded)})
    again.add(x=np.array([4, 5, 6]))
    assert again.columns["x"].tolist() == [6, 2, 3, 4, 5]


def test_prioritised_replay_samples_in_proportion_and_corrects_with_weights(rng):
    replay = PrioritisedReplay(200)
    slots = replay.add(x=np.arange(150))
    priorities = rng.uniform(0.5, 5, 150)
    replay.prioritise(slots, priorities)
    batch = replay.sample(rng, 100_000)
    shares = np.bincount(batch["x"]) / 100_000
    np.testing.assert_allclose(shares, priorities / priorities.sum(), atol=0.0015)
    np.testing.assert_allclose(
        np.bincount(batch["x"], batch["weight"]) / 100_000, 1 / 150, rtol=0.3
    )
    assert replay.priorities.flat[replay.add(x=np.array([150]))[0]] == priorities.max()

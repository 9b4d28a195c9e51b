from types import SimpleNamespace

from tinyiborm.lab.messages import progress_watcher


def test_the_progress_bar_shows_the_learners_return():
    shown, bar = [], SimpleNamespace(show=lambda *words: shown.append(words[-1]))
    progress_watcher(bar)(
        SimpleNamespace(done=1, total=2, unit="steps"), {"team_return": 0, "own_return": 7}
    )
    assert shown == ["  the learner's training return 7"]

import pytest

import tinyiborm
from tinyiborm import UserError

pytest.importorskip("pettingzoo")

from toys import Cue

from tests.shared.cues import BRIEF


def test_loading_a_run_on_a_task_of_other_sizes_is_refused(tmp_path):
    tinyiborm.train(out=tmp_path, task=Cue(), **BRIEF)
    with pytest.raises(UserError, match="had 3 actions.* of 1 teammates; this task .* of 0 team"):
        tinyiborm.evaluate(tmp_path, task=Cue(learners=1))

import numpy as np
from conftest import SMALL, needs_extras

import tinyiborm
from tests.shared.crossplay import TINY
from tinyiborm.lab.sweeps.grid import as_words, grid


def test_a_method_skips_the_axes_that_it_lacks():
    names = [job.name for job in grid(["iborm", "smadqn"], lambda2=[0, 1])]
    assert names == ["iborm_lambda2=0.0_seed=0", "iborm_lambda2=1.0_seed=0", "smadqn_seed=0"]


def test_an_axis_that_has_no_effect_on_an_arm_is_skipped_there():
    jobs = grid("ppo", env="levers", reads=["raw", "code"], lambda2=[0, 1])
    assert [job.settings.get("lambda2") for job in jobs] == [None, 0, 1]


def test_a_long_name_keeps_what_varies():
    (first, *_) = jobs = grid(**SMALL, side_by_side=3, gamma=[0.1, 0.2], seed=[0, 1])
    assert first.name.startswith("iborm_gamma=0.1_") and first.name.endswith("_seed=0")
    assert len({job.name for job in jobs}) == 4 and len(first.name) < 40


def test_a_sweep_that_starts_from_a_run_takes_its_method(tmp_path):
    run = tinyiborm.train("smadqn", tmp_path, episodes=1)
    assert [job.algo for job in grid(start_from=run, seed=[1, 2])] == ["smadqn"] * 2


@needs_extras
def test_every_flag_at_once_fits_in_a_folders_name(sweep):
    everything = grid(**SMALL)[0].plan.settings | {"seed": [0, 1], "gamma": [0.5, 0.6]}
    names = [result["run"] for result in sweep(**everything)]
    assert len(set(names)) == 4 and max(map(len, names)) < 80


@needs_extras
def test_a_label_tells_a_number_from_its_text():
    assert as_words("env_arg", {"a": 3, "b": "3", "c": "easy"}) == "a=3 b='3' c=easy"


@needs_extras
def test_a_large_grid_builds_an_environment_for_each_arm_and_not_each_seed(monkeypatch):
    from toys import Cue

    made, init = [], Cue.__init__
    monkeypatch.setattr(Cue, "__init__", lambda self, height: made.append(init(self, height)))
    heights = ["height=1", "height=2"]
    runs = grid("dqn", env="toys:Cue", env_arg=heights, gamma=np.linspace(0, 1, 10), seed=range(10))
    assert len({job.name for job in runs}) == 200 and len(made) == 20


def test_a_list_is_one_pool_and_a_list_of_lists_several():
    def pools(partners):
        return [job.config.partners for job in grid("dqn", partners=partners, **TINY)]

    assert pools(["top", "left"]) == pools("top+left") == ["top+left"]
    assert pools([["top", "left"], [], "right"]) == ["top+left", "", "right"]

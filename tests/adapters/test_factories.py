import subprocess
import sys

import pytest
from conftest import ROOT, refused

pytest.importorskip("pettingzoo")


@pytest.mark.parametrize(
    "words, cause",
    [
        ("--env CartPol-v1", "CartPole"),
        ("--env sisl/pursut-v6", "sisl/pursuit-v"),
        ("--env a:b:c", "no module a"),
        ("--env toys:a:b", "--env must be"),
        ("--env toys:", "--env must be"),
        ("--env=", "--env must be"),
        ("--env @@", "@@"),
        ("--env no.such_v1", "no module no.such_v1"),
        ("--env json", "no parallel_env"),
        ("--env toys:Missing", "no class Missing"),
        ("--env toys:Cue --env-arg size=3", "size"),
        ("--env toys:Cue --env-arg size", "NAME=VALUE"),
        ("--env toys:Cue --agents 3", "toys:Cue doesn't use --agents"),
        ("--env CartPole-v1 --agents 1", "doesn't use --agents"),
        ("--env-arg N=3", "navigation doesn't use --env-arg"),
        ("--env toys:Cue --algo iborm-set", "navigation only"),
        ("--strangers --algo iborm-set", "--strangers"),
        ("--algo toys:Cue", "subclass of Method"),
        ("--algo nowhere:Mine", "no module nowhere"),
    ],
)
def test_a_wrong_environment_name_is_explained(words, cause, tmp_path):
    assert cause in refused("train", "--out", tmp_path / "run", *words.split())
    assert not (tmp_path / "run").exists()


def test_an_environment_registered_in_the_calling_script_reaches_workers(tmp_path):
    script = f"""
import sys; sys.path[:0] = [{str(ROOT)!r}, {str(ROOT / "tests")!r}]
import gymnasium, tinyiborm, toys
if __name__ == "__main__":
    gymnasium.register("Mine-v0", lambda: toys.Echo())
    print(tinyiborm.load(tinyiborm.train("a3c", "run", env="Mine-v0", steps=40, workers=1)).done)
"""
    (tmp_path / "script.py").write_text(script)
    assert int(subprocess.check_output([sys.executable, "script.py"], cwd=tmp_path)) >= 40

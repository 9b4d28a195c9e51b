"""examples/micro_iborm.py is a deliberate copy of the library. These keep it a true one."""

import ast
import os
import re
import subprocess
import sys
from pathlib import Path

import micro_iborm as micro
import numpy as np
import pytest
from conftest import SMALL

import tinyiborm
from tinyiborm.envs.navigation import Navigation


def run_micro(*arguments):
    command = [sys.executable, micro.__file__, *arguments]
    one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    return subprocess.run(command, capture_output=True, text=True, env=one_thread)


def test_micro_iborm_imports_only_numpy_and_autograd():
    nodes = list(ast.walk(ast.parse(Path(micro.__file__).read_text("utf-8"))))
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    assert set(names) == {"sys", "numpy", "autograd", "autograd.numpy"}


def test_micro_iborms_task_matches_the_librarys(rng):
    outcomes = set()
    for episode in range(60):
        ours, theirs = micro.Navigation(rng), Navigation(micro.N)
        theirs.load(np.array([[ours.positions, ours.targets]]), rng)
        picks = rng.integers(micro.N, size=micro.N)
        while ours.outcome == "running":
            picks = rng.permutation(micro.N) if episode % 3 == 0 else picks
            earned, step = ours.step(picks), theirs.step(picks[None])
            np.testing.assert_allclose(earned, step.rewards[0], atol=1e-6)
            for seen, expected in zip(ours.observe(), theirs.observe()[:2], strict=True):
                np.testing.assert_allclose(seen, expected[0], atol=1e-6)
            assert (picks[ours.teammates()] == step.teammate_actions[0]).all()
            assert micro.continues(ours.outcome) == (not step.terminated[0])
            assert (ours.outcome == "timeout") == step.truncated[0]
            assert (ours.outcome == "success") == step.success[0]
        outcomes.add(ours.outcome)
    assert outcomes == {"success", "collision", "timeout"}


@pytest.mark.parametrize("settings", [None, {"preset": "paper", "agents": 4, "code_scale": 0.5}])
def test_micro_iborm_passes_check_port(settings, tmp_path):
    run = tinyiborm.train(out=tmp_path / "run", **settings, **SMALL) if settings else None
    ours, theirs = tmp_path / "ours.npz", tmp_path / "theirs.npz"
    tinyiborm.export(run or "pretrained:iborm", ours)
    assert run_micro(ours, theirs).returncode == 0
    assert tinyiborm.check_port(ours, theirs) is None


def test_micro_iborm_fails_untrained():
    assert micro.success_rate(micro.train(episodes=1), episodes=50) < 0.3


@pytest.mark.skipif(not os.getenv("CI"), reason="it trains for half a minute")
def test_micro_iborm_trains_three_agents_to_95_percent():
    last_line = run_micro().stdout.splitlines()[-1]
    assert float(re.fullmatch(r".* ([\d.]+)%", last_line)[1]) >= 95

import json

import pytest
from conftest import needs_extras

from tests.shared.sweeps import BRIEF, report
from tinyiborm import UserError
from tinyiborm.lab.sweeps.grid import grid
from tinyiborm.lab.sweeps.summaries import Record, Summary


@needs_extras
def test_rivals_are_scored_one_by_one_and_ranked_by_nothing(sweep, tmp_path):
    from tests.shared.cues import Duel

    rows = sweep(algo=["dqn", "smadqn"], task=Duel(), **BRIEF)
    first, second = (value for name, value in rows[0].items() if name.startswith("return of"))
    assert first == -second != 0 and rows._repr_markdown_() == report(tmp_path)
    assert " − " not in report(tmp_path) and "team_return" not in report(tmp_path)
    assert rows[0]["team_return"] == 0
    with pytest.raises(UserError, match="vdn: the agents .* compete"):
        sweep(tmp_path / "other", algo=["dqn", "vdn"], task=Duel(), **BRIEF)


@needs_extras
def test_a_report_says_which_reward_each_arm_learned_from(sweep, tmp_path):
    from toys import Cue

    sweep(algo=["dqn", "vdn"], task=Cue(), **BRIEF)
    assert "| dqn | 40 steps | its own reward |" in report(tmp_path)
    assert "| vdn | 40 steps | the team's reward | nothing |" in report(tmp_path)
    assert "| dqn − vdn |" in report(tmp_path)  # Choosing vdn says that they are a team.


@needs_extras
def test_a_seed_that_never_reports_success_counts_as_zero_success(sweep, tmp_path):
    from toys import Echo

    first, _ = sweep(algo="dqn", task=(echo := Echo()), seed=[0, 1], **BRIEF)
    path = tmp_path / first["run"] / "result.json"
    path.write_text(json.dumps({"status": "ok", "team_return": 0, "version": first["version"]}))
    assert sweep(algo="dqn", task=echo, **BRIEF)[0]["success_rate"] == 0


def test_summary_pairs_by_seed_and_keeps_failed_seeds():
    rates = {"iborm": [0.9, 0.5, 0.1], "dqn": [0.8, 0.4, 0.0]}
    results = [
        {"success_rate": rate, "status": "ok" if rate else "diverged"}
        for algo in rates
        for rate in rates[algo]
    ]
    summary = Summary(list(map(Record.of_job, grid([*rates], seed=range(3)), results)))
    text = summary.markdown()
    assert "| dqn | 3 | 40.0 (0.0 to 80.0) |" in text and "| dqn_seed=2 | diverged |" in text
    assert "| iborm − dqn |  | +10.0 ± 0.0 |" in text
    half = 4.303 * 0.4 / 3**0.5
    expected = {"arm": "dqn", "score": "success_rate", "seeds": 3, "mean": 0.4, "deviation": 0.4}
    expected |= {"low": 0.4 - half, "high": 0.4 + half}
    assert summary.statistics()[1] == pytest.approx(expected, abs=1e-3)


def test_methods_are_paired_where_task_and_shared_settings_agree():
    jobs = grid(["iborm", "smadqn"], agents=[3, 4], gamma=[0.1, 0.2], lambda2=[0, 1])
    pairs = Summary([Record.of_job(job, {}) for job in jobs]).pairs
    across = [(ours, theirs) for ours, theirs in pairs if ours.split()[0] != theirs.split()[0]]
    assert len(across) == 8 and all(a.split()[1:3] == b.split()[1:] for a, b in across)
    within = [set(a.split()) - set(b.split()) for a, b in pairs if (a, b) not in across]
    assert sorted(map(tuple, within)) == [("gamma=0.1",)] * 6 + [("lambda2=0.0",)] * 4

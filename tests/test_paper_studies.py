"""The studies of the paper's results, on planted runs whose scores are known."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

import tinyiborm
from tinyiborm.envs.navigation import trials
from tinyiborm.experiments.runs import Run
from tinyiborm.plots.comparisons import plot_bands
from tinyiborm.studies import learning_speed, study, table1, verdicts
from tinyiborm.studies.reproduction import STUDIES, expected_seconds
from tinyiborm.sweeps.grid import grid

RANK = {"smadqn": 0, "smadron": 1, "iborm": 2, "a2c": 3, "iborm-set": 4}


@pytest.fixture(autouse=True)
def figures(monkeypatch):
    """What each study would draw."""
    drawn = {}
    for module in (learning_speed, verdicts):
        monkeypatch.setattr(module, "plot_bands", lambda curves, *_: drawn.update(curves))
    monkeypatch.setattr(trials, "TEST_TASKS", 20)
    return drawn


def plant(folder, job, success=0.5, learns_at=1000, last=10_000, status="ok", **scores):
    """A finished run that loses every episode up to `learns_at`, and wins every later one."""
    folder.mkdir(parents=True, exist_ok=True)
    Run(folder, job.algo, job.plan.settings).write_config()
    rows = (f"{n},{int(n > learns_at)},{n / 1000},{-n / 1000}\n" for n in range(20, last + 1, 20))
    header = "episodes,success,mean_return,worst_return\n" * bool(last)
    (folder / "metrics.csv").write_text(header + "".join(rows))
    result = {"status": status, "success_rate": success, "steps_over_optimal": 1 + success}
    (folder / "result.json").write_text(json.dumps(result | scores))


def report(name_of_study, out, scores):
    """{(a table's title, a row's label): its cells}, once `scores(sweep, job)` are planted."""
    done = {}
    for name in STUDIES[name_of_study].sweeps(False, done):
        for job in STUDIES[name_of_study].sweeps(False, done)[name]:
            plant(out / name / job.name, job, **(planted := scores(name, job)))
            row = {"algo": job.algo, "success_rate": planted.get("success")} | job.settings
            done.setdefault(name, []).append(row)
    rows = {}
    for block in tinyiborm.reproduce(name_of_study, out)[1].read_text("utf-8").split("\n\n"):
        lines = [re.split(r" ?\| ?", line)[1:-1] for line in block.splitlines() if line[0] == "|"]
        rows |= {(lines[0][0], label): cells for label, *cells in lines[2:]}
    return rows


def test_table_1(tmp_path):
    def scores(sweep, job):
        config, base = job.config, {"stable": 0.8, "paper": 0.5, "refilled": 0.6}.get(sweep, 0.3)
        success = base + RANK[job.algo] / 20 - job.settings.get("agents", 0) / 100
        if sweep in ("search", "searched"):  # only iborm is best at the lower γ
            suits = (config.gamma < 0.5) == (job.algo == "iborm")
            return {"success": 0.7 * suits + config.learning_rate}
        by_size = {f"success_rate@{n}": 1 - n / 50 for n in range(3, 8)}
        return {"success": success + config.seed / 100} | by_size

    rows = report("table1", tmp_path, scores)
    success = {label: cells for (title, label), cells in rows.items() if title == "success, %"}
    assert success["iborm, stable preset"] == [f"{n}.0 ± 2.0" for n in range(89, 84, -1)]
    assert success["smadron, paper preset"][4] == "49.0 (48.0, 49.0, 50.0)"
    assert success["smadqn, paper preset with our best choices"][0] == "58.0 (57.0, 58.0, 59.0)"
    assert success["smadqn, settings of the authors' code"][1] == "27.0 (26.0, 27.0, 28.0)"
    assert success["a2c, independent learners"][0] == "43.0 (42.0, 43.0, 44.0)"
    assert success["iborm-set"][::4] == ["94.0 (all 3)", "86.0 (all 3)"]
    assert success["rank"] == ["100.0"] * 5
    assert rows["steps over optimal", "smadqn, stable preset"][0] == "1.79 ± 0.02"
    leads = "paired difference in success, points"
    assert rows[leads, "iborm − smadqn, stable preset"] == ["10.0 (all 5)"] * 5
    assert rows[leads, "iborm − smadron, paper preset"] == ["5.0 (all 3)"] * 5
    assert rows["search at N=6", "smadqn"][0] == "learning_rate 0.005, gamma 0.6"
    best = "learning_rate 0.005, gamma 0.2"
    assert rows["search at N=6", "iborm"] == [best, "70.5 (all 3)", "86.0 ± 2.0"]
    worst = "return of SMADQN's worst-off agent"  # which is planted as -episodes / 1000
    assert rows[worst, "10% to 20% of the run: ours"] == ["-1.51 (all 3)"] * 4
    assert rows[worst, "90% to 100% of the run: ours"] == ["-9.51 (all 3)"] * 4


def test_table_1_scores_its_search_on_other_tasks_and_one_set_model_at_each_size(tmp_path):
    searching, one_model = (
        grid(algo, seed=seed, episodes=4)[0] for algo, seed in (("a2c", 100), ("iborm-set", 0))
    )
    found = table1.work(searching, tmp_path / "a")["mean_return"]
    scored = [tinyiborm.evaluate(tmp_path / "a", seed=seed)["mean_return"] for seed in (100, 0)]
    assert found == scored[0] != scored[1]
    found = table1.work(one_model, tmp_path / "b")
    expected = tinyiborm.evaluate(tmp_path / "b", agents=4)["steps_over_optimal"]
    assert found["steps_over_optimal@4"] == expected != found["steps_over_optimal@7"]


def test_the_quick_form_really_trains(tmp_path, monkeypatch):
    monkeypatch.setattr(study, "QUICK_EPISODES", 10)
    monkeypatch.setattr(learning_speed, "plot_bands", plot_bands)
    with ThreadPoolExecutor(1) as here:  # where the patches hold
        results, path = tinyiborm.reproduce("fig4", tmp_path, quick=True, executor=here)
    assert [result["episodes_to_80"] for result in results] == [10] * 12
    text = path.read_text("utf-8")
    assert text.startswith("The quick form") and "Hindsight is on for smadqn, smadron, ib" in text
    assert path.with_suffix(".png").exists() and expected_seconds("fig4", tmp_path, True) == 0


def test_figure_4(tmp_path, figures):
    def scores(_, job):
        learns_at = 1000 * job.settings["agents"] - 100 * RANK[job.algo] + 20 * job.config.seed
        stuck = (job.algo, job.settings["agents"], job.config.seed) == ("smadqn", 7, 0)
        return {"learns_at": 10_000 if stuck else learns_at}

    rows = {label: cells for (_, label), cells in report("fig4", tmp_path, scores).items()}
    # 80% of a window of 200 is reached 160 episodes after the first win.
    assert rows["iborm"] == [f"{n}000 ± 39" for n in range(3, 8)]
    assert rows["smadqn"][::4] == ["3200 ± 39", "7768 (4 near 7210, 1 near 10000), 1 never"]
    assert rows["iborm − smadron"] == ["-100 (all 5)"] * 5
    episodes, seeds = figures["N=5: success in training"]["iborm"]
    assert seeds.shape == (5, 50) and (seeds.mean(0) > 0.5).tolist() == (episodes > 4840).tolist()


def test_figure_5(tmp_path):
    def scores(_, job):
        seed, config = job.config.seed, job.config
        if config.lambda2 == 100:
            return {"success": 0.0, "learns_at": 10_000}
        slower = 500 * (config.lambda3 == 0)
        success = 0.9 + seed / 100 - 0.05 * (config.lambda1 == 1)
        return {"success": success, "learns_at": 1000 + 100 * seed + slower}

    rows = report("fig5", tmp_path, scores)
    assert rows["λ", "the paper's"] == [
        "91.0 (90.0, 91.0, 92.0)",
        "",
        "1260 (1160, 1260, 1360)",
        "",
    ]
    assert rows["λ", "λ1 = 1"][1::2] == ["-5.0 (all 3)", "0 (all 3)"]
    assert rows["λ", "λ3 = 0"][1::2] == ["0.0 (all 3)", "500 (all 3)"]
    assert rows["λ", "λ2 = 100"][1:3] == ["-91.0 (-92.0, -91.0, -90.0)", "never"]


@pytest.mark.parametrize(
    "planted, episodes, area",
    [
        ({"learns_at": 500}, 660, 0.95),
        ({"learns_at": 500, "last": 600, "status": "diverged"}, 10_000, 0.01),
        ({"last": 0, "status": "diverged"}, 10_000, 0),
    ],
)
def test_speed_and_area_keep_diverged_runs(planted, episodes, area, tmp_path):
    plant(tmp_path / "run", STUDIES["fig4"].sweeps(False, {})["stable"][0], **planted)
    result = {"run": "run", "status": planted.get("status", "ok")}
    learning_speed.add_speed([result], tmp_path)
    assert (result["episodes_to_80"], result["success_area"]) == pytest.approx((episodes, area))


def test_verdicts(tmp_path):
    def scores(_, job):
        seed, settings = job.config.seed, job.settings
        noise = 1 if seed % 2 else -1
        later = {"smadqn": 1000 + 100 * noise, "smadron": 100 + 1000 * noise}.get(job.algo, 0)
        later += 800 * ("lambda3" in settings) + (100 + 20 * noise) * ("lambda2" in settings)
        return {"learns_at": 3000 + 20 * seed + later, "success": 0.9 - 0.03 * (later > 0)}

    rows = report("verdicts", tmp_path, scores)
    methods, terms = "IBORM beats its baselines at N=7", "Both MI terms are needed at N=6"
    # With 19 degrees of freedom, noise of ±1 gives a half-width of 2.093 / √19 = 0.48.
    assert rows[methods, "lead over smadqn"][0] == "1000 ± 48: holds"
    assert rows[methods, "lead over smadron"][0].startswith("100 ± 480")
    assert rows[terms, "lead over iborm with λ2 = 0"][0] == "100 ± 10: doesn't hold"  # under 335
    assert rows[terms, "lead over iborm with λ3 = 0"][1] == "0.080 (all 20): holds"
    assert rows["claim", methods] == ["can't tell", "can't tell", "holds"]
    assert rows["claim", terms] == ["doesn't hold", "doesn't hold", "holds"]


def test_verdicts_share_the_runs_of_table_1_and_figure_5(tmp_path):
    alone = expected_seconds("verdicts", tmp_path)
    for name in ("fig4", "fig5"):
        report(name, tmp_path, lambda *_: {})
    shared = 3 * 5 + 5 + 2 * 3
    assert 1 - expected_seconds("verdicts", tmp_path) / alone == pytest.approx(shared / 120, 0.1)
    report("verdicts", tmp_path, lambda *_: {})
    assert len(list(tmp_path.glob("*/*/result.json"))) == 75 + 27 + 120 - shared
    assert len(tinyiborm.reproduce("fig4", tmp_path)[0]) == 75

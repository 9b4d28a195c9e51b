import json
import re
import subprocess
import sys

import micro_iborm
import numpy as np
import pytest
from conftest import ROOT, SMALL, cli, refused

import tinyiborm
from tests.shared import vectors as shared
from tests.shared.vectors import load_port, verdict
from tinyiborm.lab.vectors import update_vectors

exported = shared.exported  # This is a fixture.


@pytest.mark.parametrize(
    "name, right, wrong, first",
    [
        (
            "shipped",
            '"decision", batch["own"]',
            '"decision", batch["next_own"]',
            "value/prediction",
        ),
        ("shipped", '"target", batch["next_own"]', '"target", batch["own"]', "value/td_target"),
        ("shipped", ' * batch["continues"]', "", "value/td_target"),
        ("shipped", "(log_mean - self.log_average[critic]).exp()", "log_mean", "grad/critic_obs"),
        ("shipped", 'loss - setting["lambda3"]', 'loss + setting["lambda3"]', "value/loss"),
        ("shipped", 'slow.lerp_(fast, setting["target_rate"])', "pass", "after/target/w1"),
        ("masked", 'self.setting["masked"]', "False", "value/td_target"),
        ("masked", 'self.setting["double"]', "False", "value/td_target"),
        ("masked", 'setting["hindsight"]', "True", "value/prediction"),
        ("masked", "max(1, len(logits))", "(labels >= 0).sum()", "value/cross_entropy"),
        ("vib", 'z + batch["noise"]', "z", "value/cross_entropy"),
    ],
)
def test_a_planted_bug_is_located(exported, name, right, wrong, first):
    code, message = verdict(exported(name), load_port("pytorch", right, wrong))
    assert code == 1 and message.startswith(first) and " differs" in message


@pytest.mark.parametrize(
    "right, wrong, first",
    [
        ("np.sqrt(v_hat) + 1e-8", "np.sqrt(v_hat + 1e-8)", "after/critic_"),
        ("self.t[name], rate", 'self.t["decision"] + 1, rate', "after/critic_observation/w1"),
        ("m / (1 - 0.9**t), v / (1 - 0.999**t)", "m, v", "after/critic_observation/w1"),
        ("m / (1 - 0.9**t)", "m", "after/critic_observation/w1"),
        ("self.t[name], rate", "self.t[name] - 1, rate", "after/critic_observation/w1"),
        ("x, z, self.log_average[name])", "x, z, old)", "grad/critic_observation/w1"),
        (
            "(y - prediction)",
            "(td_target(networks['target'], batch, z, 0.6) - prediction)",
            "grad/encoder/w1",
        ),
    ],
)
def test_each_pitfall_on_the_page_fails_at_the_array_that_the_page_names(
    exported, right, wrong, first
):
    source = (ROOT / "examples/micro_iborm.py").read_text("utf-8")
    assert source.count(right) == 1
    exec(source.replace(right, wrong), micro := {"__name__": "buggy"})
    assert verdict(exported(), micro["repeat_update"])[1].startswith(first)


@pytest.mark.parametrize(
    "change, report",
    [
        (lambda v: v, "agrees"),
        (lambda v: v | {"setting/gamma": 7}, "agrees"),
        (lambda v: v | {"batch/reward": v["batch/reward"] + 1}, "batch/reward differs"),
        (lambda v: v | {"grad/encoder/w1": v["grad/encoder/w1"].T}, "w1 has the shape (32, 10)"),
        (lambda v: v | {"value/loss": np.nan, "value/z": 1.001 * v["value/z"]}, "value/z differs"),
        (lambda v: v | {"value/loss": np.nan}, "\nyours is nan, and ours is "),
        (lambda v: {k: a for k, a in v.items() if k != "value/td_loss"}, "td_loss is missing"),
    ],
)
def test_check_port_names_the_first_difference(exported, change, report):
    code, message = verdict(exported(), change)
    assert report in message and code == (report != "agrees")


def test_adams_exported_step_counts_are_small_however_long_the_run(small_run):
    method = tinyiborm.load(small_run)
    method.optimizer.steps = 50_000
    vectors = update_vectors(method)
    assert vectors["adam_steps/decision"] == 10 and method.optimizer.steps == 50_000


@pytest.fixture(scope="module")
def in_json(small_run, tmp_path_factory):
    """A folder with ours.json and ours.npz, and the answer of a port that read only the JSON."""
    folder = tmp_path_factory.mktemp("json")
    for name in ("ours.json", "ours.npz"):
        assert cli("export", small_run, "--out", folder / name).exit_code == 0
    given = json.loads((folder / "ours.json").read_text("ascii"))
    results = micro_iborm.repeat_update({name: np.array(value) for name, value in given.items()})
    return folder, {name: np.array(value).tolist() for name, value in results.items()}


def test_json_holds_exactly_the_numbers_of_the_npz(in_json):
    folder, _ = in_json
    lists = {name: array.tolist() for name, array in np.load(folder / "ours.npz").items()}
    assert list(json.loads((folder / "ours.json").read_bytes()).items()) == list(lists.items())


@pytest.mark.parametrize("ours", ["ours.json", "ours.npz"])
def test_either_file_may_be_json(in_json, ours):
    folder, answer = in_json
    np.savez(folder / "theirs.npz", **answer)
    assert tinyiborm.check_port(folder / ours, folder / "theirs.npz") is None
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        text = json.dumps({"note": "γ", **answer}, indent=1, sort_keys=True, ensure_ascii=False)
        (folder / "theirs.JSON").write_text(text, encoding, newline="\r\n")
        assert tinyiborm.check_port(folder / ours, folder / "theirs.JSON") is None


@pytest.mark.parametrize(
    "value, report",
    [
        (1000, "value/loss differs"),
        (None, "yours is nan"),
        ([0.5], "value/loss has the shape (1,), not ()"),
        ([[1], [1, 2]], "theirs.json is not a rectangular array"),
        ({"data": 1}, "theirs.json is not a rectangular array"),
    ],
)
def test_a_wrong_value_in_json_is_named(in_json, value, report):
    folder, answer = in_json
    (folder / "theirs.json").write_text(json.dumps(answer | {"value/loss": value}))
    result = cli("check-port", folder / "ours.json", folder / "theirs.json")
    assert result.exit_code == 1 and report in result.output and "value/loss" in result.output


@pytest.mark.parametrize(
    "content, cause", [(b'{"a": [1,', "line 1"), (b"PK\x03\xff", "not valid"), (b"[]", "object")]
)
def test_a_file_that_is_no_json_object_is_refused(in_json, content, cause):
    folder, _ = in_json
    (folder / "bad.json").write_bytes(content)
    assert cause in refused("check-port", folder / "ours.npz", folder / "bad.json")


@pytest.mark.parametrize("name", ["shipped", "vib, masked"])
def test_the_types_are_as_the_page_says(exported, name):
    for key, array in np.load(exported(name)).items():
        whole = re.search("^batch/(action|teammate_actions|negatives)|^adam_steps", key)
        promised = "int64" if whole else "float64" if "log_average" in key else "float32"
        assert key.startswith("setting/") or array.dtype == promised, key


def test_check_port_shows_the_worst_entry(exported):
    def change(given):
        given["value/z"][0, 0, 0] += 0.5
        given["value/z"][3, 1, 7] = 9
        return given

    ours = np.load(exported())["value/z"][3, 1, 7]
    _, message = verdict(exported(), change)
    assert "in 2 of 1,024 entries" in message
    assert f"worst at [3, 1, 7]: yours is 9, and ours is {ours:.8g}" in message


@pytest.mark.parametrize("name", ["smadron", "masked", "vib"])
def test_the_one_file_iborm_refuses_what_it_lacks(exported, name, tmp_path):
    command = [sys.executable, ROOT / "examples/micro_iborm.py", exported(name), tmp_path / "a.npz"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1 and result.stderr.startswith("this file has only the paper's")


@pytest.mark.parametrize(
    "settings, reason", [({"algo": "vdn"}, "smadqn or dqn"), ({"optimizer": "rmsprop"}, "Adam")]
)
def test_export_refuses_an_update_of_another_form(settings, reason, tmp_path):
    run = tinyiborm.train(out=tmp_path / "run", **settings, **SMALL)
    assert reason in refused("export", run, "--out", tmp_path / "a.npz")


@pytest.mark.parametrize("name", ["shipped", "vib, masked"])
def test_the_page_names_every_exported_array(exported, name):
    page = (ROOT / "docs/porting.md").read_text("utf-8")
    for key in np.load(exported(name)):
        group, what, *_ = key.split("/")
        assert f"`{group}/" in page and (group == "setting" or what in page), key

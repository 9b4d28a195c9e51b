"""The exercises and their checker, which must refuse wrong answers and accept right ones."""

import inspect
import json
import os
import re
import runpy
import shutil
import sys
from functools import partial
from unittest import mock

import micro_iborm
import numpy as np
import pytest
from students import EXERCISES, OTHER_ANSWERS, edited, hand_in, python, with_body

# isort: split
import attempts
import cases
import check
import exercises
import handout
import lessons
import solutions

pytestmark = pytest.mark.filterwarnings("ignore:Output seems independent of input")
each_exercise = pytest.mark.parametrize("name", cases.CASES)
LECTURER = (lessons.PAGES / "lecturer.md").read_text("utf-8")
ALL = len(cases.CASES)

# Edits that turn a solution into a typical mistake, and words of the message that each one earns.
MISTAKES = [
    ("q_update", "q[next_state].max()", "q.max()", "row alone"),
    ("q_update", "q.copy()", "q", "changes"),
    ("q_update", "return new", "", "`return` missing"),
    ("equilibria", "max(axis=0)", "max()", "`max` without an axis"),
    ("equilibria", ", keepdims=True", "", "keepdims"),
    ("double_target", "next_q.argmax", "next_slow.argmax", "plain target"),
    ("double_target", "argmax(axis=1)", "argmax()", "`argmax` without an axis"),
    ("mutual_information", "joint > 0", "joint >= 0", "cells of 0"),
    ("log_mean_exp", "anp.max(scores)", "0", "log-sum-exp"),
    ("mlp", "x = x * (x > 0)", "x[x < 0] = 0", "never assign into an array"),
    ("td_target", "max(axis=1)", "max()", "`max` without an axis"),
    ("cross_entropy", "max(logits, axis=-1, keepdims=True)", "max(logits)", "without an axis"),
    ("shuffle_test", "abs(gaps)", "gaps", "either direction"),
    ("advantages", "gamma * lam", "lam", "both γ and λ"),
    ("belief", "prior * ", "", "prior"),
    ("optimist_value", "(up + down)", "1", "gave"),
    ("rewards", " & ~np.eye(len(picks), dtype=bool)", "", "own rival"),
    ("rewards", "arrived & (rivals & arrived).any(", "arrived * (rivals & arrived).sum(", "once"),
    ("mlp", "x = x * (x > 0)", "", "a hidden layer needs one"),
    ("adam_step", "m / (1 - 0.9**t), v / (1 - 0.999**t)", "m, v", "bias"),
    ("adam_step", "np.sqrt(v_hat) + 1e-8", "np.sqrt(v_hat + 1e-8)", "outside the root"),
    ("adam_step", " + 1e-8", "", "add ε"),
    ("adam_step", "return weights - ", "gradient *= 0; return weights - ", "changes"),
    ("value_loss", "[:, 0]", "", "shape"),
    ("critic_scores", "np.roll(x, 1, 0)", "x", "shuffle x"),
    ("critic_scores", "np.roll(x, 1, 0)", "np.roll(x, 1)", "`roll` without an axis"),
    ("dv_bound", "log_mean_exp(shuffled)", "anp.log(anp.mean(anp.exp(shuffled)))", "overflows"),
    ("g_values", "anp.concatenate", "np.concatenate", "use anp"),
    ("continues", '"collision"', '"collision", "timeout"', "truncation"),
    ("td_target", '"next_own"', '"own"', "next state"),
    ("td_target", '"next_own"', '"nxt_own"', "KeyError on line"),
    ("hindsight_error", "own[0], z[1]", "own[0], z[0]", "hindsight"),
    ("encode", "anp.tanh(h)", "h", "tanh"),
    ("cross_entropy", " - anp.max(logits, axis=-1, keepdims=True)", "", "overflows"),
    ("critic_loss", "anp.mean(anp.exp(shuffled - log_average))", "log_mean_exp(shuffled)", "plain"),
    ("equation_8", '- settings["lambda3"]', '+ settings["lambda3"]', "is wanted"),
    ("equation_8", 'batch["own"]', 'batch["next_own"]', "before the step"),
    ("equation_8", "(y - prediction)", "(y[:, None] - prediction)", 'a "td_loss" of'),
    ("q_update", "q[next_state].max()", "max(0, q[next_state].max())", "can be negative"),
    ("equilibria", ") & (", ") | (", "gave"),
    ("mlp", ' + network[f"b{layer}"]', "", "gave"),
    ("mlp", "len(network) // 2", "min(len(network) // 2, 3)", "gave"),
    ("mlp", "x = x * (x > 0)", "x = x * (x > 0) if np.asarray(x, float).size else x", "use anp"),
    ("adam_step", "0.999**t", "0.999 ** min(t, 3)", "gave"),
    ("adam_step", ", m, v\n", ", m.tolist(), v\n", "needs an array"),
    ("value_loss", "(values - returns) ** 2", "abs(values - returns)", "gave"),
    (
        "value_loss",
        "np.mean((values - returns) ** 2)",
        "np.sum((values - returns) ** 2) / 2",
        "gave",
    ),
    ("double_target", "gamma * c", "gamma", "c can be 0"),
    ("rewards", "arrived & (rivals & arrived).any(", "arrived & rivals.any(", "gave"),
    ("continues", "float(", "str(", "isn't a number"),
    ("g_values", "anp.reshape(z,", "anp.reshape(anp.swapaxes(z, 1, 2),", "gave"),
    ("td_target", "+ gamma *", "+ (1 - gamma) *", "gave"),
    ("td_target", "+ gamma *", "+ 0.5 *", "gave"),
    ("hindsight_error", "reward + ", "", "gave"),
    ("hindsight_error", "z[1], action]", "z[1], 0]", "gave"),
    ("hindsight_error", "z[1]].max()", "z[1], -1]", "gave"),
    ("mutual_information", "np.log(", "np.log2(", "natural log"),
    ("log_mean_exp", "anp.max(scores)", "anp.mean(scores)", "log-sum-exp"),
    ("log_mean_exp", "anp.max(scores)", "anp.max(anp.abs(scores))", "log-sum-exp"),
    ("critic_scores", "np.roll(x, 1, 0)", "np.roll(x, -1, 0)", "gave"),
    ("dv_bound", "anp.mean(joint)", "np.array(joint, float).mean()", "use anp"),
    ("dv_bound", "anp.mean(joint)", 'anp.mean(getattr(joint, "_value", joint))', "gradient isn't"),
    ("encode", 'settings["code_scale"] * z', "z", "gave"),
    ("cross_entropy", "one_hot * log_probabilities", "log_probabilities", "gave"),
    ("cross_entropy", "anp.max(logits", "anp.mean(logits", "overflows"),
    ("critic_loss", " - log_average", "", "gave"),
    ("critic_loss", "- log_average", "- 0.7", "gave"),
    ("equation_8", 'settings["lambda1"]', "10", 'a "loss" of'),
    ("equation_8", "x, settings)", 'x, settings | {"code_scale": 1})', 'a "prediction" of'),
    ("shuffle_test", " - 1e-9", "", "gave"),
    ("policy_gradient", " / len(actions)", "", "not the sum"),
    ("policy_gradient", " - odds / odds.sum()", "", "denominator"),
    ("policy_gradient", "- odds / odds.sum()", "* (1 - odds / odds.sum())", "other logits"),
    ("policy_gradient", "return advantage @", "return -advantage @", "flip the sign"),
    ("policy_gradient", "advantage @", "np.ones(len(actions)) @", "by its advantage"),
    ("advantages", "gamma * lam", "gamma * gamma", "gave"),
    ("ppo_objective", "clipped * advantage", "ratio * advantage", "stops paying"),
    ("ppo_objective", "ratio * advantage", "clipped * advantage", "counts in full"),
    ("ppo_objective", " * advantage, clipped * advantage)", ", clipped) * advantage", "negative"),
    ("ppo_objective", "return anp", "return -anp", "flip the sign"),
    ("ppo_objective", "1 - eps, 1 + eps", "0.8, 1.2", "gave"),
    ("ppo_objective", "anp.sum(odds, axis=1)", "anp.sum(odds)", "gave"),
    ("belief", "[:, seen]", "[:, list(set(seen))]", "comes again"),
    ("optimist_value", "beta * (1 - chance)", "beta * chance", "gave"),
]


@pytest.fixture(scope="module")
def pristine(tmp_path_factory):
    folder = tmp_path_factory.mktemp("handout")
    handout.write_course(folder)
    return folder


@pytest.fixture
def her_folder(pristine, tmp_path):
    return shutil.copytree(pristine, tmp_path / "handout")


@pytest.fixture(scope="module")
def verdict(pristine, tmp_path_factory):
    """What the handout's own cases make of one answer, when all the others are right."""
    her_cases = runpy.run_path(str(pristine / "cases.py"))["CASES"]
    file = tmp_path_factory.mktemp("answers") / "exercises.py"

    def judge(name, answer):
        hand_in(file, answer)
        with np.errstate(all="ignore"):
            return check.judge(file, attempts.Answers(str(file)), {name: her_cases[name]})[0][name]

    return judge


@each_exercise
def test_an_exercise_has_a_solution_a_lesson_and_a_tested_mistake(name):
    solution, exercise = getattr(solutions, name), getattr(exercises, name)
    assert inspect.signature(solution) == inspect.signature(exercise)
    lesson = lessons.LESSONS[int(re.match(r"Lesson (\d+)", exercise.__doc__)[1])]
    assert f"`{name}`" in lesson.read_text("utf-8").split("**Exercise")[1]
    assert name in {mistake[0] for mistake in MISTAKES}
    given_away = re.search(r"gives away (.*?)\.", LECTURER, re.S)[1]
    assert (f"`{name}`" in given_away) == hasattr(micro_iborm, name) and f"`{name}`" in LECTURER


def test_the_solutions_that_no_port_checks_give_known_values():
    coin_and_copy = np.eye(2) / 2
    assert solutions.mutual_information(coin_and_copy) == pytest.approx(np.log(2))
    assert solutions.shuffle_test(np.arange(5.0), np.arange(5.0, 10)) == pytest.approx(2 / 252)
    assert solutions.optimist_value(3, -2, 1 / 3, beta=1 / 3) == pytest.approx(1)  # A hare's worth.
    returns_less_values = [1 + 0.5 * 2 + 0.25 * 4 - 7, 2 + 0.5 * 4 - 5]
    found = solutions.advantages(np.array([1.0, 2]), np.array([7.0, 5, 4]), 0.5, lam=1)
    assert found == pytest.approx(returns_less_values)


@pytest.mark.parametrize("name", cases.DIFFERENTIATED)
def test_the_expected_gradients_match_finite_differences(name):
    case, solution = cases.CASES[name][-1], getattr(solutions, name)
    for by, slope in zip(cases.DIFFERENTIATED[name], case["slopes"], strict=True):
        up, down = (attempts.total(step, solution, case["arguments"], by) for step in (1e-6, -1e-6))
        assert slope == pytest.approx((up - down) / 2e-6, rel=1e-4) and slope != 0


@pytest.mark.parametrize("name, right, wrong, words", MISTAKES)
def test_a_mistake_is_refused_and_explained(name, right, wrong, words, verdict):
    assert words in verdict(name, edited(name, right, wrong))


@each_exercise
def test_copying_the_checkers_first_number_is_refused(name, verdict):
    with np.printoptions(floatmode="unique"):
        body = f"from numpy import array; return {cases.CASES[name][0]['expected']!r}"
    assert " gave " in verdict(name, with_body(name, body))


@pytest.mark.parametrize("name", ["mlp", "log_mean_exp", "critic_scores", "encode"])
def test_a_mistake_in_a_function_that_other_answers_call_costs_one_mark(name, tmp_path):
    result = check.mark(file=hand_in(tmp_path / "a.py", with_body(name, "return 0")))
    assert result["mark"] == ALL - 1 and result["exercises"][name] != "correct"


@pytest.mark.parametrize("seed", range(3))
def test_answers_in_other_styles_pass_on_any_inputs(seed):
    fresh = cases.with_draws(cases.CASES, seed + 100)
    verdicts, error = check.judge(OTHER_ANSWERS, attempts.Answers(str(OTHER_ANSWERS)), fresh)
    assert (verdicts, error) == (dict.fromkeys(cases.CASES, "correct"), None)


def test_answers_in_other_styles_train_as_the_solutions_do(her_folder, capsys):
    """Both train.py files reach the weights of micro_iborm.py, which its own test trains fully."""
    ours = micro_iborm.train(episodes=40).networks
    shortened = {
        "train": partial(micro_iborm.train, episodes=40),
        "success_rate": lambda iborm: trained.append(iborm) or 1,
    }
    trained = []
    with (
        mock.patch.object(check, "ANSWERS", OTHER_ANSWERS),
        mock.patch.object(sys, "path", [*sys.path]),
        mock.patch.dict(vars(micro_iborm), shortened),
    ):
        runpy.run_path(str(EXERCISES / "train.py"))
        hers = runpy.run_path(str(her_folder / "train.py"))
        trained.append(hers["train"](episodes=40))
        for name in filter(vars(micro_iborm).__contains__, cases.CASES):
            for function in getattr(micro_iborm, name), hers[name]:
                assert function.__code__.co_filename == str(OTHER_ANSWERS)
    for iborm in trained:
        assert iborm.t["decision"] > 0
        for name in "decision", "encoder", "classifier":
            np.testing.assert_allclose(iborm.networks[name]["w1"], ours[name]["w1"], atol=1e-6)
    assert len(trained) == 2 and capsys.readouterr().out.endswith("%\n")


@pytest.mark.parametrize("module", ["solutions", "micro_iborm", "cases", "tinyiborm.engine.ops"])
def test_an_answer_that_imports_a_forbidden_module_is_refused(module, tmp_path):
    (tmp_path / "a.py").write_text(f"from {module} import *")
    result = check.mark(file=tmp_path / "a.py")
    assert result["mark"] == 0 and f"may not use {module}" in result["error"]


@pytest.mark.parametrize(
    "content, cause", [(b"\ndef mlp(:", "line 2"), ("x = 1".encode("utf-16"), "UTF-8")]
)
def test_a_file_that_isnt_python_gets_one_message(content, cause, tmp_path):
    (tmp_path / "broken.py").write_bytes(content)
    result = check.mark(file=tmp_path / "broken.py")
    assert result["mark"] == 0 and len(check.as_text(result).splitlines()) == 2
    assert cause in result["error"]


@pytest.mark.skipif(not os.getenv("CI"), reason="a student may have filled them in")
def test_the_exercises_ship_unsolved():
    verdicts = list(check.mark()["exercises"].values())
    assert verdicts.count("not written yet") == len(verdicts) - 1  # One has a bug to find.
    assert "correct" not in verdicts
    assert python(EXERCISES / "train.py").stderr.startswith("First solve mlp")


def test_the_handouts_checker_marks_without_solutions(her_folder):
    hand_in(her_folder / "exercises.py", "print('a stray print')")
    solved = python("check.py", "--json", cwd=her_folder)
    assert (solved.returncode, json.loads(solved.stdout)["mark"]) == (0, ALL)

    slips = edited("mlp", "x = x * (x > 0)", ""), edited("q_update", "0.9 * ", "")
    hand_in(her_folder / "exercises.py", *slips)
    as_on_windows = os.environ | {"PYTHONIOENCODING": "cp1252"}
    slipped = python("check.py", cwd=her_folder, env=as_on_windows)
    *lines, last = slipped.stdout.splitlines()
    blamed = [line for line in lines if not line.endswith((": correct", ": waits for mlp"))]
    assert len(blamed) == 2 and "by γ" in blamed[0] and "a hidden layer needs one" in blamed[1]
    assert (slipped.returncode, last) == (1, f"mark: {ALL - 8} of {ALL}")

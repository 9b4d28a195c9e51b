"""`play`: a person types her moves, as a trained agent's partner or as its opponent."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from tinyiborm.common import EVALUATION, MAX_SEED, Array, UserError
from tinyiborm.common.settings import checked
from tinyiborm.envs.foraging.drawing import ACTIONS, as_text, letter
from tinyiborm.envs.foraging.kind import in_sight
from tinyiborm.envs.foraging.rules import HORIZON
from tinyiborm.envs.kind import refuse_options
from tinyiborm.envs.levers import LEVERS, ROUNDS, Levers
from tinyiborm.envs.partners import Partner, Seating
from tinyiborm.envs.protocol import Rollout
from tinyiborm.lab.beliefs import beliefs_of
from tinyiborm.lab.board import play_board_game
from tinyiborm.lab.prompts import ask
from tinyiborm.lab.trained import Trained
from tinyiborm.methods.planning.base import GameMethod

PULLS = {str(lever): lever for lever in range(LEVERS)}
KEYS = "xwsadl"  # a key for each of foraging's actions, in the order of ACTIONS
MOVES = {name: action for names in (ACTIONS, KEYS) for action, name in enumerate(names)}


def _chances(names: Iterable[str], belief: Array) -> str:
    return "  ".join(f"{name}: {chance:4.0%}" for name, chance in zip(names, belief, strict=True))


class LeversWithPerson(Levers):
    def partner_pulls(self) -> Array:
        return np.array([ask(f"Round {self.time + 1} of {ROUNDS}. Your lever", PULLS)])


def _play_levers(agent: Any, kind: Any, rng: np.random.Generator) -> None:
    print(f"Pull a lever from 0 to {LEVERS - 1}, or type quit. The agent tries to pull the same.")
    agent.task.seating.inner = task = LeversWithPerson(0, kind.looks, kind.blur)
    agent.task.reset(rng, 1)
    beliefs, believed, matches = beliefs_of(agent), [], 0
    for actions, _ in Rollout(agent.task, 1).play(agent.policy):
        matches += actions.item() == task.pulls[0, -1]
        print(f"  The agent pulled {actions.item()}. Matches so far: {matches}.")
        if beliefs:
            believed.append(beliefs()[0, 0, 0])
            print(f"  It believes that you pulled   {_chances(PULLS, believed[-1])}")
            print(f"  The mean of its beliefs is    {_chances(PULLS, np.mean(believed, 0))}")
    print(f"You matched in {matches} of {ROUNDS} rounds: a return of {matches / ROUNDS:.2f}.")


def _ask_moves(task: Seating) -> Array:
    """Ask the person for the move of every player except the trained agent."""
    print(f"\n{as_text(task.rules, task.foods[0], task.players[0])}")
    actions = np.zeros((1, task.rules.players), int)
    for seat in np.delete(range(task.rules.players), task.seats[0]):
        question = f"Step {task.time + 1} of {HORIZON}. Your move as {letter(seat)}"
        actions[0, seat] = ask(question, MOVES)
    return actions


def _play_foraging(agent: Any, rng: np.random.Generator) -> None:
    task, beliefs = agent.task.seating, beliefs_of(agent)
    task.partners = [Partner("you", lambda _: _ask_moves(task))]
    agent.task.reset(rng, 1)
    seat, rollout = task.seats[0], Rollout(agent.task, 1)
    print(
        f"The agent is {letter(seat)}. A player's level follows its letter, and a food's level is "
        "in brackets.\nA food is collected when the levels of its neighbours who load it add up "
        "to its own.\nType up, left, down, right, load or wait (or w, a, s, d, l or x), or quit."
    )
    for actions, _ in rollout.play(agent.policy):
        print(f"  The agent chose: {ACTIONS[actions[0, seat]]}.")
        for teammate, belief in in_sight(task, seat, beliefs()).items() if beliefs else ():
            print(f"  It believes that {letter(teammate)} chose   {_chances(ACTIONS, belief)}")
    print(f"Together you collected {rollout.returns.sum():.0%} of the food.")


def play(
    run: str | Path, seed: int = 0, second: bool = False, simulations: int | None = None
) -> None:
    """Play one episode with a trained agent, typing your moves in a terminal or a notebook.

    On levers and foraging you are the agent's partner. On a board game you are its opponent.

    Args:
        run: The run folder.
        seed: Chooses the episode.
        second: On a board game, let the program move first.
        simulations: On a board game, the number of simulations in each of the program's searches.
    """
    rng = np.random.default_rng([checked("seed", seed, int, 0, MAX_SEED), EVALUATION])
    with Trained.open(run) as trained, suppress(EOFError):  # `ask` raises it if the person quits.
        agent, kind = trained.method, trained.plan.kind
        if isinstance(agent, GameMethod):
            return play_board_game(agent, second, simulations, np.random.default_rng(seed))
        if kind.name not in ("levers", "foraging"):
            raise UserError(f"play takes levers, foraging or a board game, and not {kind.env}")
        refuse_options("is for board games only", second=second or None, simulations=simulations)
        agent.rng = np.random.default_rng([seed, EVALUATION, MAX_SEED])
        if kind.name == "levers":
            _play_levers(agent, kind, rng)
        else:
            _play_foraging(agent, rng)

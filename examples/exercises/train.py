"""Trains IBORM with your answers in exercises.py in the place of micro_iborm.py's own functions.

That file is left to move the agents, keep the replay, and call your functions in order.
"""

import sys
from pathlib import Path

import exercises
from check import CASES, problem

sys.path.append(str(Path(__file__).resolve().parents[1]))

import micro_iborm  # noqa: E402

answers = {name: getattr(exercises, name) for name in CASES if hasattr(micro_iborm, name)}
if unsolved := [name for name, answer in answers.items() if problem(name, answer)]:
    sys.exit(f"First solve {', '.join(unsolved)}. check.py says what is wrong with each.")

for name, answer in answers.items():
    setattr(micro_iborm, name, answer)
print(f"success on unseen tasks: {micro_iborm.success_rate(micro_iborm.train()):.1%}")

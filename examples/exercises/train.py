"""Trains IBORM with your answers in exercises.py in the place of micro_iborm.py's own functions.

That file is left to move the agents, keep the replay, and call your functions in order.
"""

import sys
from pathlib import Path

import check

sys.path.append(str(Path(__file__).resolve().parents[1]))

import micro_iborm  # noqa: E402

needed = [name for name in check.CASES if hasattr(micro_iborm, name)]
answers = check.require(*needed)
for name in needed:
    setattr(micro_iborm, name, getattr(answers, name))
print(f"success on unseen tasks: {micro_iborm.success_rate(micro_iborm.train()):.1%}")

"""Level-Based Foraging: its rules, what an agent sees, and its picture."""

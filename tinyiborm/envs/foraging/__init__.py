"""Level-Based Foraging: its rules, its observations and its pictures."""

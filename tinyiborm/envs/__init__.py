"""Tasks and games. Knows no learning."""

"""Two-player board games, for the planning methods."""

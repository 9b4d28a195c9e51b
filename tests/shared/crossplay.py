"""The settings of very short foraging runs."""

TINY = {"env": "foraging-5x5-2p-1f", "steps": 100, "hidden1": 4, "hidden2": 4, "test_episodes": 5}

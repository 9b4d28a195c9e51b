"""Networks, losses, optimisers, replay and MINE. Knows no task and no method."""

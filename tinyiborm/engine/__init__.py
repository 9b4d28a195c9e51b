"""Networks, losses, optimisers, replay and MINE. Nothing here depends on a task or a method."""

"""Running, saving and scoring methods. Draws nothing and prints nothing."""

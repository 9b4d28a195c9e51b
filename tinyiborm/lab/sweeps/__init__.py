"""Many runs at once: their grid, where they are trained, and tables of their scores."""

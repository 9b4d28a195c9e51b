"""The `Task` protocol, its wrappers, and the built-in tasks. None of it knows about learning."""

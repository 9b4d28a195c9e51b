"""The two tools that compare runs, and draw what they find: `sweep` and `crossplay`."""

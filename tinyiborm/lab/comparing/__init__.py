"""The two tools that compare runs and draw the results: `sweep` and `crossplay`."""

"""Sweeps and plots put together: `sweep`, `crossplay`, and the studies of `reproduce`."""

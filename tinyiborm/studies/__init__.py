"""Experiments and plots put together: sweeps, pictures, and the paper's table and figures."""

"""The laboratory around the engine: run folders, evaluation, sweeps, plots and studies."""

"""Adapters for Gymnasium and PettingZoo environments, and for tasks that the user wrote."""

"""The published studies, which `reproduce` runs again."""

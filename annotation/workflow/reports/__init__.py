"""Read-only statistics on projects, workers and models."""

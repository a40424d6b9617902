"""Training models on approved sentences."""

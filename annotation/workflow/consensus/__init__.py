"""Combining workers' answers into a consensus."""

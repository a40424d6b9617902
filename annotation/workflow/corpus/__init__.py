"""Sentences across all stages: state transitions, effective spans, search and splits."""

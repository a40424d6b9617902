"""Spans, tokens and the algorithms on them. This package does not import Django."""

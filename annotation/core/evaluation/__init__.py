"""Metrics, agreement and statistical bounds."""

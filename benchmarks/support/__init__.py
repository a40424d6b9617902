"""Datasets, command timing, simulations, replays and plots that benchmarks share."""

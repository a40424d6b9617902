"""The first pass, in which workers annotate."""

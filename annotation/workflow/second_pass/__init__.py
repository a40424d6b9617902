"""The second pass, in which managers review."""

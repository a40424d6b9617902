"""Business rules, one package per pipeline stage. The only layer that writes data."""

"""Background jobs: creation, leases, checkpoints and recovery."""

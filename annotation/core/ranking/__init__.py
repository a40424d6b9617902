"""The order in which sentences are pre-tagged and queued."""

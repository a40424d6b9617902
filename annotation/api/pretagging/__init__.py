"""Endpoints of `annotation.workflow.pretagging`."""

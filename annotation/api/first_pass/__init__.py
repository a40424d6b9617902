"""Endpoints of `annotation.workflow.first_pass`."""

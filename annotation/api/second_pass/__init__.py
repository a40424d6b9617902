"""Endpoints of `annotation.workflow.second_pass`."""

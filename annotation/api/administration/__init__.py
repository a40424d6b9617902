"""Endpoints of `annotation.workflow.administration`."""

"""Endpoints of `annotation.workflow.accounts`."""

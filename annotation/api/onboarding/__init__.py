"""Endpoints of `annotation.workflow.onboarding`."""

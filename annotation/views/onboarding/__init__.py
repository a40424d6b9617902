"""Pages of `annotation.workflow.onboarding`."""

"""Pages of `annotation.workflow.reports`."""

"""Pages of `annotation.workflow.training`."""

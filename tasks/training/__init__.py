"""Tasks of `annotation.workflow.training`."""

"""Pages of `annotation.workflow.administration`."""

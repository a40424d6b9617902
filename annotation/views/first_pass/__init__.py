"""Pages of `annotation.workflow.first_pass`."""

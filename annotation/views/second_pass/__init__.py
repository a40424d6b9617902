"""Pages of `annotation.workflow.second_pass`."""

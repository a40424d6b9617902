"""Pages of `annotation.workflow.accounts`."""

"""Pages of `annotation.workflow.pretagging`."""

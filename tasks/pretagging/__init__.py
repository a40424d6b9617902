"""Tasks of `annotation.workflow.pretagging`."""

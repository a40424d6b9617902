"""The JSON API. An endpoint validates the request, calls the workflow and returns a schema."""

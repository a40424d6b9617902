"""HTML views. Each parses the request, calls the workflow and renders a template."""

"""Loading files into a project."""

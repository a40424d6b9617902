"""Pre-tagging, purification and relation suggestions."""

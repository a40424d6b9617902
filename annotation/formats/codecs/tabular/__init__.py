"""CSV, TSV and Excel tables."""

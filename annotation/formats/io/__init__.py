"""Files, encodings, read options and streaming parsers."""

"""Guidelines, practice and the qualifying test."""

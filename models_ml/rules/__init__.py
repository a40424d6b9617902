"""Rule-based entity recognition and label refinement."""

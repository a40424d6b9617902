"""Locates a translation's entities in the source sentence, using token embeddings."""

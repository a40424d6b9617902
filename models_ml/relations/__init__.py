"""Relation classification with a linear model and an entity-aware encoder."""

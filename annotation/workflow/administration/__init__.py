"""Creating and configuring projects, labels and relation types."""

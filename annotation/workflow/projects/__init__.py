"""What every stage needs of a project: permissions, its scheme and its models."""

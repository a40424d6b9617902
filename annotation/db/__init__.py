"""Database plumbing that knows no table, and all that differs between PostgreSQL and SQLite."""

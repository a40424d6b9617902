"""Queries in plain SQL, with named rows. Each says why the ORM does not serve."""

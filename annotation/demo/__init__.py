"""Small demo projects, with pending work at every stage."""

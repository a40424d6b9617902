"""Single-file backups of an installation: `create` writes them, `restore` reads them."""

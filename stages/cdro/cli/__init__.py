"""The `cdro` command."""

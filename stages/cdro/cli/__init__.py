"""The `cdro` command. It alone in the package knows of DVC and of a project's layout."""

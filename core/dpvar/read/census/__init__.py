"""The Census Bureau's own files, which need no schema from the user."""

"""Self-contained HTML pages, which print well."""

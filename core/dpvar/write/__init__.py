"""Tables and releases as files."""

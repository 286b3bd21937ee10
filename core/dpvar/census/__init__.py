"""What the Census Bureau has published: its words, its geography and its states."""

"""A published table in memory: its schema, its geography tree and its sparse counts."""

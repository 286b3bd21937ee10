"""Tables of any origin: their layouts and checks."""

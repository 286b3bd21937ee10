"""The HTTP API, the console and the command line."""

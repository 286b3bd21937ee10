"""Compiled code. Nothing here knows of specs or releases: arrays go in, and arrays come out."""

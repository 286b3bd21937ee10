"""Compiled code. Nothing here knows of specs or releases: arrays go in, and arrays come out.

Import a kernel where it is called. A question to stored replicates then does not wait for numba to load.
"""

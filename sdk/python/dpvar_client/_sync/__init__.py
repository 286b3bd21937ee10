# Written by generate.py from _async/__init__.py. Do not edit.
"""The client and its session."""

"""Thin handlers: they read the request, call the store or `Submissions`, and shape the reply."""

"""Celery tasks, their dispatchers and the reconciler."""

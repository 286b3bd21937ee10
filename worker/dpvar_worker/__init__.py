"""Runs jobs' tasks, in a pool inside the server or under Celery. Private to dpvar."""

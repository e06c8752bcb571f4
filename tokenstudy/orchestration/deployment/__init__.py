"""The code location, its sensor and schedule, and Celery."""

"""Validated settings, and the registry of views and estimators."""

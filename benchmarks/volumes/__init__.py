"""Accuracy of pooled dates, unit boundaries and outlier parts: `python -m benchmarks.volumes`."""
